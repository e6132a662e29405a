<script setup lang="ts">
import type { Mark } from "../../api/types";
import AppIcon from "../base/AppIcon.vue";

// Any other cell has an icon of its own name.
const ICONS: Partial<Record<Mark["cell"], string>> = {
  worked: "tick",
  failed: "close",
  earlier: "redo",
  passed_over: "user",
  undone: "undo",
};

defineProps<{ mark: Mark }>();
</script>

<template>
  <AppIcon :name="ICONS[mark.cell] ?? mark.cell" :class="mark.tone" />
</template>

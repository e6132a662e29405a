<script setup lang="ts">
import type { Standing } from "../../api/types";
import AppIcon from "./AppIcon.vue";

const MARKS: Record<Standing, [icon: string, look: string]> = {
  pending: ["pending", "grey"],
  running: ["running", "blue pulse"],
  failed: ["close", "red"],
  skipped: ["skipped", "amber"],
  done: ["tick", "grey"],
  worked: ["tick", "grey"],
  verified: ["verified", "green"],
  claimed: ["claimed", "amber"],
  unchecked: ["unchecked", "amber"],
};

defineProps<{ standing: Standing }>();
</script>

<template>
  <AppIcon :name="MARKS[standing][0]" :class="MARKS[standing][1]" />
</template>

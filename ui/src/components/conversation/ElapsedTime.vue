<script setup lang="ts">
import type { Group } from "../../api/types";
import { now } from "../../state/shell";
import { duration } from "../../state/words";

defineProps<{ group: Group }>();
</script>

<template>
  <span class="fixed">{{ duration(group.elapsed + (group.since === null ? 0 : Math.max(0, now - group.since))) }}</span>
</template>

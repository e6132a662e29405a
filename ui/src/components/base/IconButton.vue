<script setup lang="ts">
import AppIcon from "./AppIcon.vue";

defineProps<{ icon: string; label: string; keys?: string }>();
</script>

<template>
  <button type="button" class="button quiet square" :aria-label="label" :title="keys ? `${label} (${keys})` : label">
    <AppIcon :name="icon" />
  </button>
</template>

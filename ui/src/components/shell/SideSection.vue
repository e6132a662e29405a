<script setup lang="ts">
defineProps<{ title: string }>();
</script>

<template>
  <section>
    <h2 class="grey small">{{ title }}</h2>
    <slot />
  </section>
</template>

<style scoped>
h2 {
  padding: 16px 8px 4px;
  font-weight: 500;
}
</style>

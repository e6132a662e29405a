<script setup lang="ts">
const text = defineModel<string>({ required: true });
defineOptions({ inheritAttrs: false });
</script>

<template>
  <!-- A hidden copy of the text gives the field its height. -->
  <div class="growing" :data-text="text.slice(0, 4000)"><textarea v-model="text" rows="1" v-bind="$attrs" /></div>
</template>

<style scoped>
.growing {
  display: grid;
  grid-template-columns: minmax(0, 1fr);
  min-width: 0;
}
.growing::after,
textarea {
  grid-area: 1 / 1;
  max-height: 30vh;
  padding: var(--inset, 0);
}
.growing::after {
  content: attr(data-text) " ";
  visibility: hidden;
  overflow: hidden;
  white-space: pre-wrap;
  overflow-wrap: anywhere;
}
textarea {
  outline: none;
}
</style>

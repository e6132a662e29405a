<script setup lang="ts">
import { clean } from "../../lib/markdown";

defineProps<{ html: string }>();
</script>

<template>
  <!-- eslint-disable-next-line vue/no-v-html -- the page's only HTML from text, and it is sanitised here -->
  <div v-html="clean(html)" />
</template>

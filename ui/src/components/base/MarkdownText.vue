<script setup lang="ts">
import { computed } from "vue";
import { blocks } from "../../lib/markdown";
import CleanHtml from "./CleanHtml.vue";
import CopyButton from "./CopyButton.vue";

const props = defineProps<{ text: string }>();
const parts = computed(() => blocks(props.text));
</script>

<template>
  <div class="prose stack">
    <template v-for="(part, index) in parts" :key="index">
      <CleanHtml v-if="'html' in part" :html="part.html" />
      <div v-else class="code well">
        <pre class="wrap grow">{{ part.code }}</pre>
        <CopyButton :text="part.code" />
      </div>
    </template>
  </div>
</template>

<style>
.prose {
  gap: 0.7em;
  line-height: 1.62;
  overflow-wrap: anywhere;
}
.prose :is(h1, h2, h3, h4, h5, h6) {
  margin-top: 0.4em;
  font-size: 1em;
  font-weight: 600;
}
.prose :is(h1, h2) {
  font-size: 1.14em;
}
.prose :is(ul, ol) {
  padding-left: 1.5em;
  list-style: revert;
}
.prose li + li,
.prose li > * + * {
  margin-top: 0.2em;
}
.prose ::marker {
  color: var(--grey);
}
.prose strong {
  font-weight: 600;
}
.prose a[href] {
  color: var(--blue);
  text-decoration: underline;
  text-underline-offset: 2px;
}
.prose :not(pre) > code {
  padding: 1px 4px;
  border-radius: 4px;
  background: var(--chosen);
  font-size: 0.88em;
}
.prose :is(li, blockquote) pre {
  padding: 7px 10px;
  border-radius: 7px;
  background: var(--sunken);
  white-space: pre-wrap;
}
.prose blockquote {
  padding-left: 12px;
  border-left: 2px solid var(--edge);
  color: var(--soft);
}
.prose hr {
  border: 0;
  border-top: 1px solid var(--line);
}
.prose table {
  border-collapse: collapse;
  font-size: 13px;
}
.prose :is(th, td) {
  min-width: 5em;
  padding: 4px 16px 4px 0;
  border-bottom: 1px solid var(--line);
  text-align: left;
  vertical-align: top;
}
.prose th {
  color: var(--grey);
  font-weight: 500;
}
.prose :is(th, td).right {
  text-align: right;
}
.prose :is(th, td).center {
  text-align: center;
}
.prose .code {
  display: flex;
}
.prose .code button {
  margin: -3px -6px -3px 4px;
}
</style>

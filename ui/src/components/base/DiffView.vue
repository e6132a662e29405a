<script setup lang="ts">
import { computed } from "vue";

const props = defineProps<{ diff: string; named?: boolean }>();
const KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk", "\\": "hunk" };

// Unless it is `named`, the two lines that name the file are left out: its path stands above the diff.
const lines = computed(() =>
  (props.named ? props.diff : props.diff.replace(/^--- .*\n\+\+\+ .*\n/, "")).replace(/\n$/, "").split("\n"),
);
</script>

<template>
  <div v-if="diff" class="diff well mono">
    <div v-for="(line, index) in lines" :key="index" class="wrap" :class="KINDS[line.charAt(0)]">{{ line }}</div>
  </div>
</template>

<style scoped>
.diff {
  flex: none;
  overflow: hidden;
  padding: 4px 0;
}
.diff > div {
  min-height: 1lh;
  padding: 0 10px 0 calc(10px + 1ch);
  text-indent: -1ch;
}
.added {
  background: color-mix(in srgb, var(--green) 10%, transparent);
  color: var(--green);
}
.removed {
  background: color-mix(in srgb, var(--red) 9%, transparent);
  color: var(--red);
}
.hunk {
  color: var(--grey);
}
</style>

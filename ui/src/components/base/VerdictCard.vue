<script setup lang="ts">
import type { VerdictView } from "../../api/types";
import { t } from "../../state/words";
import AppIcon from "./AppIcon.vue";

defineProps<{ verdict: VerdictView }>();
</script>

<template>
  <div
    class="verdict"
    :class="verdict.tone"
    role="group"
    tabindex="0"
    :aria-label="t('verdict')"
    :data-verdict="verdict.verdict"
  >
    <AppIcon :name="verdict.verdict" />
    <b>{{ verdict.title }}</b>
    <p v-for="reason in verdict.reasons" :key="reason" class="wrap">{{ reason }}</p>
  </div>
</template>

<style scoped>
.verdict {
  display: grid;
  grid-template-columns: 20px minmax(0, 1fr);
  align-items: center;
  gap: 1px 8px;
  max-height: 25vh;
  overflow-y: auto;
  padding: 9px 12px;
  border: 1px solid color-mix(in srgb, currentColor 35%, var(--page));
  border-radius: 9px;
  background: color-mix(in srgb, currentColor 8%, var(--page));
}
.verdict > svg {
  width: 20px;
  height: 20px;
}
b {
  font-size: 15px;
  font-weight: 600;
}
p {
  grid-column: 2;
  color: var(--text);
}
</style>

<script setup lang="ts">
import type { ActionView } from "../../api/types";
import DiffView from "../base/DiffView.vue";

defineProps<{ actions: ActionView[] }>();
</script>

<template>
  <template v-for="(action, index) in actions" :key="index">
    <div class="fact">
      <span>{{ action.verb }}</span>
      <code class="wrap grow">{{ action.subject }}</code>
      <span class="fixed" :class="action.kind === 'run' ? 'grey' : 'amber'">{{ action.note }}</span>
    </div>
    <DiffView v-if="action.diff" class="under" :diff="action.diff" />
  </template>
</template>

<style>
/* One labelled line about a step, and what stands under its value. */
.fact {
  display: flex;
  align-items: baseline;
  gap: 8px;
  font-size: 12px;
}
.fact > :first-child {
  flex: none;
  width: var(--label, 38px);
  color: var(--grey);
}
:lang(zh) .proof {
  --label: 52px;
}
.under {
  margin-left: calc(var(--label, 38px) + 8px);
}
</style>

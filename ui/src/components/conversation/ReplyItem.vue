<script setup lang="ts">
import type { Item } from "../../api/types";
import { t } from "../../state/words";
import AppIcon from "../base/AppIcon.vue";
import HostBadge from "../base/HostBadge.vue";
import MarkdownText from "../base/MarkdownText.vue";
import StandingMark from "../base/StandingMark.vue";
import UndoOutcome from "../undo/UndoOutcome.vue";
import CallItem from "./CallItem.vue";
import ReasoningItem from "./ReasoningItem.vue";

defineProps<{ item: Item; live?: boolean }>();
</script>

<template>
  <MarkdownText v-if="item.kind === 'text'" class="spaced" :text="item.text" />
  <CallItem v-else-if="item.kind === 'call' || item.kind === 'check'" :item="item" />
  <UndoOutcome v-else-if="item.undo" :result="item.undo" />
  <ReasoningItem v-else-if="item.kind === 'reasoning'" class="spaced" :text="item.text" :live="live" />
  <div v-else-if="item.kind === 'rule' || (item.kind === 'step' && item.number === null)" class="unnamed" />
  <div v-else-if="item.kind === 'step'" class="step">
    <div class="line">
      <b class="clip">{{ item.number }}. {{ item.title }}</b>
      <HostBadge :hosts="item.hosts" />
      <span class="rule grow" />
      <StandingMark :standing="item.standing ?? 'pending'" />
      <span class="grey small fixed">{{ item.label }}</span>
    </div>
    <p v-if="item.text" class="grey small wrap">{{ item.text }}</p>
  </div>
  <div v-else-if="item.kind === 'proposal'" class="spaced">
    <span class="grey small">{{ t("proposal") }}</span>
    <ol :start="item.number ?? 1">
      <li v-for="(title, index) in item.steps" :key="index">{{ title }}</li>
    </ol>
  </div>
  <p v-else-if="item.kind === 'decision'" class="remark grey">
    <AppIcon name="user" /><span class="wrap">{{
      [item.title, item.label, item.text].filter(Boolean).join(" · ")
    }}</span>
  </p>
  <p v-else-if="item.kind === 'effects'" class="remark effects">
    <AppIcon class="blue" name="effects" /><span class="unseen">{{ t("effects") }}</span
    ><span class="wrap">{{ item.text }}</span>
  </p>
  <p v-else-if="item.kind === 'access'" class="remark">
    <AppIcon class="amber" name="timer" /><span class="wrap">{{ item.text }}</span>
  </p>
  <p v-else class="remark" :class="item.kind === 'error' ? 'red' : 'grey'">
    <AppIcon :name="item.kind === 'error' ? 'alert' : 'info'" /><span class="wrap">{{ item.text }}</span>
    <progress v-if="item.kind === 'progress'" :value="item.fraction ?? undefined" :aria-label="item.text" />
  </p>
</template>

<style scoped>
.fold > .spaced {
  margin-block: 4px;
}
b {
  margin-right: 8px;
  font-weight: 500;
}
.step {
  margin: 8px 0 2px;
  color: var(--text);
}
.step .line {
  gap: 5px;
}
.unnamed:not(.step ~ *) {
  display: none;
}
.unnamed {
  margin: 10px 0 6px;
  border-top: 1px solid var(--line);
}
.rule {
  min-width: 12px;
  margin-right: 6px;
  border-top: 1px solid var(--line);
}
ol {
  padding-left: 24px;
  list-style: decimal;
}
::marker {
  color: var(--grey);
}
.effects {
  position: relative;
}
</style>

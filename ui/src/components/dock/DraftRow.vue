<script setup lang="ts">
import { computed, ref } from "vue";
import type { Row } from "../../api/types";
import { t } from "../../state/words";
import GrowingText from "../base/GrowingText.vue";
import IconButton from "../base/IconButton.vue";
import { isRetitled, type DraftStep } from "./draft";
import StepActions from "./StepActions.vue";

const props = defineProps<{ row?: Row; number: number; only: boolean }>();
const step = defineModel<DraftStep>({ required: true });
const emit = defineEmits<{ move: [by: number]; remove: [] }>();
const showDetail = ref(false);

const outdated = computed(() => isRetitled(step.value, props.row) && !!(props.row?.actions.length || props.row?.check));
const cleared = computed(() => outdated.value && !step.value.keep);
const check = computed({
  get: () => step.value.check ?? (cleared.value ? "" : (props.row?.check ?? "")),
  set: (text) => (step.value.check = text === props.row?.check ? undefined : text),
});
</script>

<template>
  <li @keydown.alt.up.prevent="emit('move', -1)" @keydown.alt.down.prevent="emit('move', 1)">
    <div class="line">
      <span class="number grey small">{{ number }}</span>
      <input
        v-model="step.title"
        class="title inline grow"
        :aria-label="t('step_title', { number })"
        :placeholder="t('new_step')"
      />
      <span class="tools">
        <IconButton
          class="slight"
          icon="info"
          :label="t('step_detail', { number })"
          :aria-expanded="showDetail"
          @click="showDetail = !showDetail"
        />
        <IconButton class="slight" icon="up" :label="t('move_up', { number })" @click="emit('move', -1)" />
        <IconButton class="slight" icon="down" :label="t('move_down', { number })" @click="emit('move', 1)" />
        <IconButton
          class="slight"
          icon="trash"
          :label="t('remove_step', { number })"
          :disabled="only"
          @click="emit('remove')"
        />
      </span>
    </div>
    <div class="more stack">
      <div v-if="showDetail" class="field">
        <GrowingText v-model="step.detail" :aria-label="t('step_detail', { number })" />
      </div>
      <label v-if="outdated" class="line amber small"
        ><input v-model="step.keep" type="checkbox" />{{ t("keep_actions") }}</label
      >
      <StepActions v-if="row && !cleared" :actions="row.actions" />
      <div class="fact">
        <span>{{ t("check") }}</span>
        <div class="check inline mono grow">
          <GrowingText
            v-model="check"
            spellcheck="false"
            :aria-label="t('step_check', { number })"
            :placeholder="t('no_check')"
          />
        </div>
      </div>
      <p v-if="row?.check_note && check === row.check" class="under amber small">{{ row.check_note }}</p>
    </div>
  </li>
</template>

<style scoped>
li {
  padding: 2px 6px 5px;
}
.line {
  gap: 6px;
}
.number {
  width: 16px;
  text-align: center;
}
.inline {
  border-radius: 5px;
  outline: none;
}
.inline:hover {
  background: var(--hover);
}
.inline:focus-within,
.field:focus-within {
  box-shadow: 0 0 0 1.5px var(--blue);
}
.title {
  height: 26px;
  padding: 0 6px;
  font-weight: 500;
}
.check {
  --inset: 3px 6px;
  margin: -2px -6px;
}
.tools {
  display: flex;
}
li:not(:hover, :focus-within) .tools {
  opacity: 0.45;
}
.more {
  gap: 3px;
  padding-left: 28px;
  color: var(--soft);
}
</style>

<script setup lang="ts">
import { computed, ref } from "vue";
import { t } from "../../state/words";

const text = defineModel<string>({ required: true });
const props = defineProps<{ problem?: string; line?: number | null }>();
const [field, scrolled] = [ref<HTMLTextAreaElement>(), ref(0)];
const count = computed(() => text.value.split("\n").length);
const numbers = computed(() => Array.from({ length: count.value }, (_, index) => index + 1).join("\n"));

function goToLine() {
  const [lines, index] = [text.value.split("\n"), (props.line ?? 1) - 1];
  const start = lines.slice(0, index).reduce((sum, line) => sum + line.length + 1, 0);
  field.value?.focus();
  field.value?.setSelectionRange(start, start + (lines[index]?.length ?? 0));
  field.value?.scrollTo(0, (field.value.scrollHeight / count.value) * (index - 3));
}
</script>

<template>
  <div class="editor field mono">
    <div class="margin" aria-hidden="true" :style="{ translate: `0 ${-scrolled}px` }">
      <div v-if="line" class="faulty" :style="{ top: `calc(8px + ${line - 1}lh)` }" />
      <pre class="grey">{{ numbers }}</pre>
    </div>
    <textarea
      ref="field"
      v-model="text"
      wrap="off"
      spellcheck="false"
      autocomplete="off"
      :rows="Math.min(Math.max(count + 1, 7), 16)"
      :placeholder="t('rollouts.runbook_hint')"
      :aria-label="t('rollouts.runbook')"
      :aria-invalid="!!problem"
      @scroll="scrolled = field?.scrollTop ?? 0"
    />
  </div>
  <p v-if="problem" class="strip red" role="alert">
    <span class="grow wrap">{{ problem }}</span>
    <button v-if="line" type="button" class="button slight" @click="goToLine">
      {{ t("rollouts.go_to_line", { line }) }}
    </button>
  </p>
</template>

<style scoped>
.editor {
  position: relative;
  overflow: hidden;
  padding: 0 0 0 44px;
  background: var(--sunken);
  line-height: 19px;
}
.editor:focus-within {
  outline: 2px solid var(--blue);
  outline-offset: -1px;
}
.margin {
  position: absolute;
  inset: 0 0 auto;
  pointer-events: none;
}
pre {
  width: 34px;
  padding-top: 8px;
  line-height: inherit;
  text-align: end;
}
.faulty {
  position: absolute;
  inset-inline: 0;
  height: 1lh;
  border-left: 3px solid var(--red);
  background: color-mix(in srgb, var(--red) 9%, transparent);
}
textarea {
  position: relative;
  display: block;
  width: 100%;
  padding: 8px 8px 8px 0;
  outline: none;
}
</style>

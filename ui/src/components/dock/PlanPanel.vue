<script setup lang="ts">
import { computed, ref, watch } from "vue";
import type { Panel, QuestionView } from "../../api/types";
import { stored } from "../../lib/stored";
import type { Session } from "../../state/session";
import { t } from "../../state/words";
import AppIcon from "../base/AppIcon.vue";
import GrowingText from "../base/GrowingText.vue";
import DockCard from "./DockCard.vue";
import { draftOf, edited, type DraftStep } from "./draft";
import DraftEditor from "./DraftEditor.vue";
import StepRow from "./StepRow.vue";

const props = defineProps<{
  panel: Panel;
  question: QuestionView | null;
  session: Session;
  working: boolean;
  disabled: boolean;
}>();
const open = ref(true);
const body = ref<HTMLElement>();
const editable = computed(() => props.panel.rows.filter((row) => row.editable));
const settled = computed(() => props.panel.rows.filter((row) => !row.editable));
const failure = computed(() => (props.question?.kind === "step_failed" ? props.question : null));

// What the user has written for the open question. It outlives a reload.
const form = stored(
  `plan ${props.panel.plan_id}`,
  { id: "", steps: [] as DraftStep[], check: "", note: "" },
  sessionStorage,
);
watch(
  () => props.question?.id,
  (id) => {
    if (id) open.value = true;
    if (id && id !== form.value.id)
      form.value = { id, steps: editable.value.map(draftOf), check: failure.value?.command ?? "", note: "" };
  },
  { immediate: true },
);

const reveal = () =>
  body.value?.querySelector("[data-standing=running], [data-standing=failed]")?.scrollIntoView({ block: "nearest" });
watch([body, () => props.panel.progress, failure], reveal, { flush: "post" });

function choose(choice: string) {
  if (choice === "dismiss" || choice === "resume") return props.session[choice]();
  const { id, steps, check, note } = form.value;
  const untouched = JSON.stringify(steps) === JSON.stringify(editable.value.map(draftOf));
  return props.session.answer({
    id,
    choice,
    steps: untouched
      ? undefined
      : steps.map((step) =>
          edited(
            step,
            editable.value.find((row) => row.id === step.key),
          ),
        ),
    check: check === (failure.value?.command ?? "") ? undefined : check,
    note: note || undefined,
  });
}
</script>

<template>
  <DockCard
    :label="t('plan')"
    :buttons="panel.buttons"
    :disabled="disabled"
    :data-status="panel.status"
    @choose="choose"
  >
    <button class="head line" :aria-expanded="open" @click="open = !open">
      <span class="badge" :class="panel.tone"
        ><span v-if="panel.status === 'running'" class="dot" :class="{ pulse: working }" />{{ panel.badge }}</span
      >
      <b class="clip grow">{{ open ? panel.title : panel.folded_title }}</b>
      <span class="grey small fixed">{{ panel.progress }}</span>
      <AppIcon class="arrow" name="arrow" />
    </button>
    <div v-if="open" ref="body" class="body" :class="{ brief: !panel.question_id }">
      <ol>
        <StepRow v-for="row in settled" :key="row.id" :row="row" :asked="!!failure" />
      </ol>
      <p v-if="panel.replaced.length" class="aside grey small">
        {{ t("replaced") }}<s v-for="row in panel.replaced" :key="row.id">{{ row.number }}. {{ row.title }}</s>
      </p>
      <fieldset v-if="editable.length" :disabled="disabled">
        <DraftEditor v-model="form.steps" :rows="editable" />
      </fieldset>
      <p v-if="panel.note" class="note wrap">{{ panel.note }}</p>
    </div>
    <template v-if="failure" #fields>
      <div class="fields">
        <label class="labelled"
          ><span>{{ t("corrected_check") }}</span>
          <div class="field mono"><GrowingText v-model="form.check" spellcheck="false" /></div
        ></label>
        <label class="labelled"
          ><span>{{ t("note") }}</span
          ><input v-model="form.note" class="field"
        /></label>
      </div>
    </template>
  </DockCard>
</template>

<style scoped>
b {
  font-weight: 500;
}
/* A long checklist leaves room for the conversation. */
.brief {
  max-height: 28vh;
}
.aside {
  padding: 5px 6px 5px 30px;
}
.note {
  margin: 6px 6px 2px;
  padding: 1px 0 1px 10px;
  border-left: 2px solid var(--edge);
  color: var(--soft);
}
s {
  margin-left: 10px;
}
.fields {
  display: grid;
  grid-template-columns: 1fr 1fr;
  align-items: start;
  gap: 8px;
  width: 100%;
}
div.field {
  --inset: 5px 9px;
  padding: 0;
}
div.field:focus-within {
  outline: 2px solid var(--blue);
  outline-offset: -1px;
}
</style>

<script setup lang="ts">
import { computed, nextTick, ref, shallowRef, watch } from "vue";
import type { Panel, QuestionView } from "../../api/types";
import { stored } from "../../lib/stored";
import type { Session } from "../../state/session";
import { t } from "../../state/words";
import AppIcon from "../base/AppIcon.vue";
import CommandText from "../base/CommandText.vue";
import GrowingText from "../base/GrowingText.vue";
import HostBadge from "../base/HostBadge.vue";
import LineCount from "../base/LineCount.vue";
import OutputBox from "../base/OutputBox.vue";
import WayBackTally from "../undo/WayBackTally.vue";
import CheckField from "./CheckField.vue";
import DockCard from "./DockCard.vue";
import { draftOf, edited, kept, lacksTitle, typedCheck, type DraftStep, type Form } from "./draft";
import DraftEditor from "./DraftEditor.vue";
import HostField from "./HostField.vue";
import { useMarks, type Typed } from "./marks";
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
const canRetry = computed(() => props.panel.buttons.some(({ choice }) => choice === "retry"));

// What the user has written for the open question. It outlives a reload, and is the same in every tab.
function formFor(id = "") {
  const key = `plan ${props.panel.plan_id} ${id}`;
  const untouched: Form = { steps: editable.value.map(draftOf), check: failure.value?.command ?? "", note: "" };
  return { id, key, written: stored(key, untouched) };
}
const asked = shallowRef(formFor(props.question?.id));
const form = computed(() => asked.value.written.value);
watch(
  () => props.question?.id,
  (id) => {
    if (id) open.value = true;
    if (id && id !== asked.value.id) asked.value = formFor(id);
  },
);
const progress = computed(() => {
  const total = settled.value.length + form.value.steps.length;
  if (!(props.question && editable.value.length)) return props.panel.progress;
  return t(total === 1 ? "progress_planning_one" : "progress_planning", { total });
});

const reveal = () =>
  body.value?.querySelector("[data-standing=running], [data-standing=failed]")?.scrollIntoView({ block: "nearest" });
watch([body, () => props.panel.progress, failure], reveal, { flush: "post" });

const rowOf = (step: DraftStep) => editable.value.find((row) => row.id === step.key);
const actions = computed(() => form.value.steps.flatMap((step) => kept(step, rowOf(step))?.actions ?? []));
const unless = (same: string, text?: string) => (text === same ? undefined : text);
const typedProof = computed(() => unless(props.panel.proof?.command ?? "", form.value.proof));
const corrected = computed(() => unless(failure.value?.command ?? "", form.value.check));
const proof = computed({
  get: () => typedProof.value ?? props.panel.proof?.command ?? "",
  set: (text) => (form.value.proof = text),
});
const proofHosts = computed({
  get: () => form.value.proofHosts ?? props.panel.proof?.hosts ?? "",
  set: (text) => (form.value.proofHosts = text),
});
const marks = useMarks(props.session, () => {
  const checks = [corrected.value, ...form.value.steps.map((step) => typedCheck(step, rowOf(step)))];
  const typed = [...checks.map((check) => [check, false]), [typedProof.value, true]];
  return props.question ? typed.filter((each): each is Typed => !!each[0]) : [];
});

// Confirming waits while typed checks are tried. A later choice, or an edit meanwhile, takes its place.
let choices = 0;

async function choose(choice: string) {
  const [own, shown] = [++choices, JSON.stringify(form.value)];
  if (choice === "dismiss" || choice === "resume") return props.session[choice]();
  if (choice.startsWith("confirm") || choice === "retry") {
    const isReady = !form.value.steps.some((step) => lacksTitle(step, rowOf(step))) && (await marks.allSeen());
    if (!isReady || own !== choices || shown !== JSON.stringify(form.value)) {
      open.value = true;
      await nextTick();
      return body.value?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
    }
  }
  const [{ id, key }, { steps, note }] = [asked.value, form.value];
  const untouched = JSON.stringify(steps) === JSON.stringify(editable.value.map(draftOf));
  const edits = {
    steps: untouched ? undefined : steps.map((step) => edited(step, rowOf(step))),
    proof: typedProof.value,
    proof_hosts: form.value.proofHosts === undefined ? undefined : [form.value.proofHosts],
    check: corrected.value,
  };
  if (await props.session.answer({ id, choice, ...edits, note: note || undefined })) localStorage.removeItem(key);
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
      <span v-if="panel.progress !== panel.badge" class="grey small clip" :class="{ roomy: editable.length }">{{
        progress
      }}</span>
      <AppIcon class="arrow" name="arrow" />
    </button>
    <div v-if="open" ref="body" class="body" :class="{ brief: !panel.question_id }">
      <div v-if="question && panel.flaws.length" class="flaws stack">
        <b v-if="failure && !canRetry" class="wrap">{{ failure.message }}</b>
        <p v-for="flaw in panel.flaws" :key="flaw" class="remark red">
          <AppIcon name="close" /><span class="wrap">{{ flaw }}</span>
        </p>
      </div>
      <p v-if="panel.expected" class="note wrap">{{ panel.expected }}</p>
      <fieldset v-if="editable.length" class="proof stack" :disabled="disabled">
        <CheckField
          v-model="proof"
          :name="t('proof')"
          :label="t('proof_field')"
          :placeholder="t('no_proof')"
          :note="typedProof === undefined ? (panel.proof?.label ?? '') : marks.note(proof, true)"
          @left="marks.left"
        />
        <HostField v-if="proof && editable[0]?.hosts" v-model="proofHosts" :label="t('hosts.of_proof')" />
      </fieldset>
      <div v-else-if="panel.proof" class="proof stack">
        <div class="fact">
          <span>{{ t("proof") }}</span>
          <HostBadge :hosts="panel.proof.hosts" />
          <code class="wrap grow"><CommandText :command="panel.proof.command" /></code>
          <span class="fixed" :class="panel.proof.tone">{{ panel.proof.label }}</span>
        </div>
        <OutputBox v-if="panel.proof.output" class="under" :text="panel.proof.output" />
      </div>
      <ol>
        <StepRow v-for="row in settled" :key="row.id" :row="row" :asked="!!failure" />
      </ol>
      <p v-if="panel.replaced.length" class="aside grey small">
        {{ t("replaced") }}<s v-for="row in panel.replaced" :key="row.id">{{ row.number }}. {{ row.title }}</s>
      </p>
      <fieldset v-if="editable.length" :disabled="disabled">
        <DraftEditor v-model="form.steps" :rows="editable" :marks="marks" />
      </fieldset>
      <p v-if="panel.note" class="note wrap">{{ panel.note }}</p>
    </div>
    <template #fields>
      <WayBackTally v-if="editable.length" :actions="actions" />
      <div v-if="failure" class="fields">
        <label v-if="canRetry" class="labelled"
          ><span class="line">{{ t("corrected_check") }}<LineCount :command="form.check" /></span>
          <div class="field mono"><GrowingText v-model="form.check" spellcheck="false" @blur="marks.left" /></div
        ></label>
        <label class="labelled"
          ><span>{{ t("note") }}</span
          ><input v-model="form.note" class="field"
        /></label>
        <p v-if="corrected && marks.note(corrected)" class="mark amber small">{{ marks.note(corrected) }}</p>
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
.head > b {
  flex-basis: 120px;
}
.flaws,
.proof {
  gap: 3px;
  margin-bottom: 4px;
  padding: 4px 6px 9px;
  border-bottom: 1px solid var(--line);
}
.mark,
.labelled:only-child {
  grid-column: 1 / -1;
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

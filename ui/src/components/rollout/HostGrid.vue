<script setup lang="ts">
import { computed, onBeforeUnmount, onMounted, ref } from "vue";
import type { HostRow, Mark } from "../../api/types";
import { go, href } from "../../state/route";
import { hostName, t } from "../../state/words";
import IconButton from "../base/IconButton.vue";
import CellMark from "./CellMark.vue";

const ROW = 32;
const SPARE = 8;
const props = defineProps<{ rows: HostRow[]; steps: string[]; marks: Mark[] }>();
const emit = defineEmits<{ details: [name: string] }>();
const marks = computed(
  () => Object.fromEntries(props.marks.map((mark) => [mark.cell, mark])) as Record<Mark["cell"], Mark>,
);

// Only the rows in view exist, so a thousand hosts cost no more than thirty.
const [frame, top, height] = [ref<HTMLElement>(), ref(0), ref(innerHeight)];
const room = computed(() => Math.ceil(height.value / ROW) + 2 * SPARE);
const first = computed(() =>
  Math.max(0, Math.min(Math.floor(top.value / ROW) - SPARE, props.rows.length - room.value)),
);
const shown = computed(() => props.rows.slice(first.value, first.value + room.value));
const margin = computed(
  () => `${first.value * ROW}px 0 ${(props.rows.length - first.value - shown.value.length) * ROW}px`,
);
const longest = computed(() => props.rows.reduce((most, { name }) => (name.length > most.length ? name : most), ""));
const nameWidth = computed(() => Math.max(textWidth(hostName(longest.value)), 75) + 40);
const resizing = new ResizeObserver(() => (height.value = frame.value?.clientHeight ?? 0));
onMounted(() => frame.value && resizing.observe(frame.value));
onBeforeUnmount(() => resizing.disconnect());

function textWidth(text: string) {
  const pen = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
  pen.font = `500 13px ${getComputedStyle(document.body).fontFamily}`;
  return pen.measureText(text).width * 1.05; // A name of as many letters may be a little wider.
}

function open(row: HostRow) {
  if (row.can_open && row.session) go("sessions", row.session);
  else if (row.message) emit("details", row.name);
}
</script>

<template>
  <div
    ref="frame"
    class="grid"
    role="table"
    tabindex="0"
    :aria-label="t('rollouts.grid')"
    :aria-rowcount="rows.length + 1"
    :style="{ '--row': `${ROW}px`, '--longest': `${nameWidth}px`, '--steps': steps.length }"
    @scroll.passive="top = frame?.scrollTop ?? 0"
  >
    <div class="row heading grey small" role="row" aria-rowindex="1">
      <span class="name" role="columnheader">{{ t("host") }}</span>
      <span role="columnheader">{{ t("rollouts.status") }}</span>
      <span v-for="(title, index) in steps" :key="index" class="cell" role="columnheader" :title="title">
        {{ index + 1 }}<span class="unseen">{{ title }}</span>
      </span>
      <span class="note" role="columnheader">{{ t("rollouts.note") }}</span>
    </div>
    <div role="rowgroup" :style="{ padding: margin }">
      <div
        v-for="(row, index) in shown"
        :key="row.name"
        class="row"
        :class="{ opens: row.can_open || row.message }"
        role="row"
        :aria-rowindex="first + index + 2"
        :data-host="row.name"
        @click="open(row)"
      >
        <span class="name" role="rowheader" :title="row.can_open ? t('rollouts.open_session') : row.name">
          <a v-if="row.can_open && row.session" class="clip" :href="href('sessions', row.session)" @click.stop>{{
            hostName(row.name)
          }}</a>
          <span v-else class="clip">{{ hostName(row.name) }}</span>
        </span>
        <span class="small" :class="row.tone" role="cell">{{ row.label }}</span>
        <span v-for="(cell, step) in row.cells" :key="step" class="cell" role="cell" :title="marks[cell].label">
          <CellMark :mark="marks[cell]" /><span class="unseen">{{ marks[cell].label }}</span>
        </span>
        <span class="note" role="cell">
          <progress v-if="row.fraction !== null" :value="row.fraction" :aria-label="row.transfer" />
          <span class="clip grow grey small" :title="row.transfer || undefined">{{ row.transfer || row.message }}</span>
          <IconButton
            v-if="row.message"
            class="slight"
            icon="info"
            :label="t('rollouts.details', { host: row.name })"
            @click.stop="emit('details', row.name)"
          />
        </span>
      </div>
    </div>
  </div>
</template>

<style scoped>
.grid {
  container-type: inline-size;
  flex: 1 1 0;
  min-height: 0;
  overflow: auto;
  overflow-anchor: none;
  scroll-padding-top: var(--row);
  border-top: 1px solid var(--line);
}
.row {
  --rest: calc(336px + var(--steps) * 34px);
  --name: min(var(--longest), max(100cqw - var(--rest), 45cqw));
  display: grid;
  grid-template-columns: var(--name) 136px repeat(var(--steps), 34px) minmax(200px, 1fr);
  min-width: calc(var(--name) + var(--rest));
  height: var(--row);
  border-bottom: 1px solid var(--line);
  background: var(--page);
}
.row > span {
  position: relative;
  display: flex;
  align-items: center;
  min-width: 0;
}
.heading {
  position: sticky;
  z-index: 2;
  top: 0;
}
.opens {
  cursor: pointer;
}
.opens:hover {
  background: linear-gradient(var(--hover), var(--hover)), var(--page);
}
.row > .name {
  position: sticky;
  z-index: 1;
  left: 0;
  padding: 0 12px 0 20px;
  background: inherit;
  font-weight: 500;
}
a {
  color: var(--blue);
  text-decoration: underline;
  text-underline-offset: 3px;
}
.cell {
  justify-content: center;
}
.note {
  gap: 4px;
  padding: 0 14px;
}
/* With no room for a note, its button stays at the edge. */
@container (width < 600px) {
  .row {
    --rest: calc(164px + var(--steps) * 28px);
    --name: min(var(--longest), max(100cqw - var(--rest), 30cqw));
    grid-template-columns: var(--name) 124px repeat(var(--steps), 28px) minmax(40px, 1fr);
  }
  .row > .note {
    position: sticky;
    right: 0;
    justify-content: end;
    padding: 0 8px 0 0;
    background: inherit;
  }
  .note > .clip {
    display: none;
  }
}
</style>

<script setup lang="ts">
import { nextTick, ref } from "vue";
import { moved } from "../../lib/keys";
import type { Command } from "../../state/shell";
import AppIcon from "./AppIcon.vue";

export interface MenuItem extends Command {
  checked?: boolean;
  disabled?: boolean;
}

defineProps<{ label: string; items: MenuItem[]; below?: boolean; look?: string }>();
const open = ref(false);
const root = ref<HTMLElement>();
const opener = ref<HTMLElement>();
const entries = () => [...(root.value?.querySelectorAll<HTMLElement>(".entry:enabled") ?? [])];

async function toggle() {
  open.value = !open.value;
  await nextTick();
  (entries().find((entry) => entry.ariaChecked === "true") ?? entries()[0] ?? opener.value)?.focus();
}

function onKey(event: KeyboardEvent) {
  if (!open.value) return;
  if (event.key === "Escape") void toggle();
  entries()[moved(event, entries().indexOf(event.target as HTMLElement), entries().length) ?? -1]?.focus();
}

function choose(item: MenuItem) {
  open.value = false;
  opener.value?.focus();
  item.run();
}
</script>

<template>
  <div
    ref="root"
    class="pop"
    @keydown="onKey"
    @mousedown.prevent
    @focusout="open &&= !!root?.contains($event.relatedTarget as Node)"
  >
    <button
      ref="opener"
      type="button"
      class="button quiet"
      :class="look"
      :aria-label="label"
      :title="label"
      aria-haspopup="menu"
      :aria-expanded="open"
      @click="toggle"
    >
      <slot />
    </button>
    <div v-if="open" class="menu card" :class="{ below }" role="menu" :aria-label="label">
      <button
        v-for="item in items"
        :key="item.label"
        type="button"
        class="entry"
        :role="item.checked === undefined ? 'menuitem' : 'menuitemcheckbox'"
        :aria-checked="item.checked"
        :disabled="item.disabled"
        @click="choose(item)"
      >
        <AppIcon class="grey" :name="item.icon" />
        <span class="grow"
          >{{ item.label }}<span v-if="item.hint" class="hint grey small">{{ item.hint }}</span></span
        >
        <AppIcon v-if="item.checked" class="blue" name="tick" />
      </button>
    </div>
  </div>
</template>

<style scoped>
.pop {
  position: relative;
  display: flex;
}
.menu {
  position: absolute;
  z-index: 5;
  bottom: calc(100% + 6px);
  left: 0;
  width: max-content;
  min-width: 200px;
  max-width: 80vw;
  padding: 4px;
  border-radius: 10px;
}
.menu.below {
  inset: calc(100% + 6px) 0 auto auto;
}
.entry {
  align-items: start;
  padding-block: 6px;
}
.entry:focus-visible {
  outline-width: 1px;
}
.entry svg {
  margin-top: 2px;
}
.entry:disabled {
  opacity: 0.5;
}
.hint {
  display: block;
}
</style>

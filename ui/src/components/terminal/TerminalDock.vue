<script setup lang="ts">
import { computed, defineAsyncComponent, ref, shallowReactive, watch, watchEffect } from "vue";
import type { Place } from "../../api/types";
import { hasTerminal, place, terminalOpen } from "../../state/shell";
import { t } from "../../state/words";

const TerminalPane = defineAsyncComponent(() => import("./TerminalPane.vue"));

// A shell lives on while its pane is folded away, or another host is on show.
const panes = shallowReactive(new Map<string, Place>());
const current = computed(() =>
  terminalOpen.value && hasTerminal.value ? JSON.stringify(Object.entries(place.value ?? {}).sort()) : "",
);

watchEffect(() => current.value && place.value && !panes.has(current.value) && panes.set(current.value, place.value));

// Only opening the terminal gives it the keyboard. After a change of session, a message must not land in a shell.
const summoned = ref("");
watch([current, terminalOpen], ([key, open], [, wasOpen]) => (summoned.value = open && !wasOpen ? key : ""));
</script>

<template>
  <aside v-show="current" class="sheet terminal-dock" :aria-label="t('terminal')">
    <TerminalPane
      v-for="[key, where] in panes"
      v-show="key === current"
      :key="key"
      :place="where"
      :active="key === current"
      :summoned="key === summoned"
    />
  </aside>
</template>

<style scoped>
.terminal-dock {
  flex: 0 0 45%;
  background: var(--sunken);
}
@media (max-width: 1100px) {
  .terminal-dock {
    flex-basis: 34%;
  }
}
</style>

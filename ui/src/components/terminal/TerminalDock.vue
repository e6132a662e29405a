<script setup lang="ts">
import { computed, defineAsyncComponent, shallowReactive, watchEffect } from "vue";
import type { Place } from "../../api/types";
import { hasTerminal, place, terminalOpen } from "../../state/shell";
import { t } from "../../state/words";

const TerminalPane = defineAsyncComponent(() => import("./TerminalPane.vue"));

// A shell lives on while its pane is folded away, or another host is on show.
const panes = shallowReactive(new Map<string, Place>());
const current = computed(() => (terminalOpen.value && hasTerminal.value ? JSON.stringify(Object.entries(place.value ?? {}).sort()) : ""));

watchEffect(() => current.value && place.value && !panes.has(current.value) && panes.set(current.value, place.value));
</script>

<template>
  <aside v-show="current" class="sheet terminal-dock" :aria-label="t('terminal')">
    <TerminalPane v-for="[key, where] in panes" v-show="key === current" :key="key" :place="where" :active="key === current" />
  </aside>
</template>

<style scoped>
.terminal-dock { flex: 0 0 38%; background: var(--sunken); }
</style>

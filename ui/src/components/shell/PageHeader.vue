<script setup lang="ts">
import { watchEffect } from "vue";
import { shortcut } from "../../lib/keys";
import { hasTerminal, sidebarOpen, terminalOpen } from "../../state/shell";
import { hostName, t } from "../../state/words";
import AppIcon from "../base/AppIcon.vue";
import IconButton from "../base/IconButton.vue";

const props = defineProps<{ title: string; host?: string; urgent?: boolean }>();

watchEffect(() => (document.title = `${props.urgent ? "● " : ""}${props.title} · Surefoot`));
</script>

<template>
  <header class="line">
    <IconButton icon="sidebar" :label="t('sidebar')" :keys="shortcut('B')" @click="sidebarOpen = !sidebarOpen" />
    <template v-if="host">
      <span class="host line"
        ><AppIcon class="grey" :name="{ local: 'local', none: 'chat' }[host] ?? 'host'" /><span class="clip">{{
          hostName(host)
        }}</span></span
      >
      <span class="grey" aria-hidden="true">/</span>
    </template>
    <h1 class="clip grow">{{ title }}</h1>
    <slot />
    <IconButton
      v-if="hasTerminal"
      icon="terminal"
      :label="t('terminal')"
      keys="Ctrl `"
      :aria-pressed="terminalOpen"
      @click="terminalOpen = !terminalOpen"
    />
  </header>
</template>

<style scoped>
header {
  flex: none;
  height: 44px;
  padding: 0 8px;
  border-bottom: 1px solid var(--line);
}
h1 {
  color: var(--soft);
  font-weight: 500;
}
.host {
  flex: none;
  gap: 6px;
  max-width: 40%;
  font-weight: 600;
}
</style>

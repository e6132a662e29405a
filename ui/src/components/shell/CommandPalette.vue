<script setup lang="ts">
import { computed, ref, watch } from "vue";
import { isEnter, moved } from "../../lib/keys";
import { go } from "../../state/route";
import { dialog, pageCommands, switchTheme, type Command } from "../../state/shell";
import { hostName, switchLanguage, t } from "../../state/words";
import { hosts, rollouts, sessions } from "../../state/workspace";
import AppIcon from "../base/AppIcon.vue";
import ModalDialog from "../base/ModalDialog.vue";

const query = ref("");
const index = ref(0);

const everything = computed<Command[]>(() => [
  { label: t("new_session"), icon: "compose", run: () => go("new") },
  { label: t("rollouts.new"), icon: "fleet", run: () => go("apply") },
  ...pageCommands.value,
  { label: t("choose_model"), icon: "model", run: () => (dialog.value = "model") },
  { label: t("switch_theme"), icon: "theme", run: switchTheme },
  { label: t("switch_language"), icon: "chat", run: switchLanguage },
  ...sessions.value.map(({ title, host, id }) => ({
    label: title,
    hint: hostName(host),
    icon: "chat",
    run: () => go("sessions", id),
  })),
  ...rollouts.value.map(({ goal, note, id }) => ({
    label: goal,
    hint: note,
    icon: "fleet",
    run: () => go("rollouts", id),
  })),
  ...hosts.value.map((host) => ({
    label: hostName(host),
    hint: t("new_session"),
    icon: "host",
    run: () => go("new", host),
  })),
]);

const found = computed(() => {
  const words = query.value.toLowerCase().split(/\s+/);
  const fits = ({ label, hint = "" }: Command) =>
    words.every((word) => `${label} ${hint}`.toLowerCase().includes(word));
  return everything.value.filter(fits).slice(0, 100);
});

watch(query, () => (index.value = 0));
watch(index, () => document.getElementById(`command-${index.value}`)?.scrollIntoView({ block: "nearest" }));

function run(command?: Command) {
  if (command) dialog.value = null;
  command?.run();
}

function onKey(event: KeyboardEvent) {
  index.value = moved(event, index.value, found.value.length || 1) ?? index.value;
  if (!isEnter(event)) return;
  event.preventDefault();
  run(found.value[index.value]);
}
</script>

<template>
  <ModalDialog :title="t('search')" bare @close="dialog = null">
    <input
      v-model="query"
      role="combobox"
      aria-expanded="true"
      aria-controls="commands"
      :aria-activedescendant="found.length ? `command-${index}` : undefined"
      :aria-label="t('search')"
      :placeholder="t('search_hint')"
      @keydown="onKey"
    />
    <ul id="commands" role="listbox" :aria-label="t('search')">
      <li
        v-for="(command, at) in found"
        :id="`command-${at}`"
        :key="at"
        class="entry"
        role="option"
        :aria-selected="at === index"
        @click="run(command)"
      >
        <AppIcon class="grey" :name="command.icon" />
        <span class="clip grow">{{ command.label }}</span>
        <span class="grey small fixed">{{ command.hint }}</span>
      </li>
    </ul>
    <p v-if="!found.length" class="grey">{{ t("nothing_found") }}</p>
  </ModalDialog>
</template>

<style scoped>
input {
  width: 100%;
  padding: 13px 14px;
  border-bottom: 1px solid var(--line);
  outline: none;
  font-size: 14px;
}
ul {
  max-height: 50vh;
  overflow-y: auto;
  padding: 6px;
}
li {
  min-height: 32px;
  cursor: pointer;
}
p {
  padding: 0 14px 14px;
}
</style>

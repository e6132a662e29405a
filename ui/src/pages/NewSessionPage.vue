<script setup lang="ts">
import { onMounted, ref, watch } from "vue";
import { api, attempt } from "../api/client";
import type { Mode, NewMessage, Setup } from "../api/types";
import InputDock from "../components/dock/InputDock.vue";
import MessageComposer from "../components/dock/MessageComposer.vue";
import PageHeader from "../components/shell/PageHeader.vue";
import { go } from "../state/route";
import { dialog, place } from "../state/shell";
import { hostName, t } from "../state/words";
import { hosts, setup } from "../state/workspace";

const MODES: Mode[] = ["guided", "checklist"];
const props = defineProps<{ argument: string }>();
const { start, local_folder, ...defaults } = setup.value as Setup;
const usualFolder = (name: string) => (name === "local" ? local_folder : name === start.host ? (start.cwd ?? "") : "");

const host = ref(props.argument || start.host);
const folder = ref(usualFolder(host.value));
const [mode, permission] = [ref(defaults.mode), ref(defaults.permission)];
const where = () => ({ host: host.value, cwd: folder.value || null, ssh_config: start.ssh_config });

// An open terminal follows once a field is left, so that half a name is never connected to.
const settle = () => (place.value = where());
watch(host, () => (folder.value = usualFolder(host.value)), { flush: "sync" });
onMounted(settle);

function pick(name: string) {
  host.value = name;
  settle();
}

async function send(body: NewMessage) {
  if (!setup.value?.model) return void (dialog.value = "model");
  const created = await attempt(
    api.POST("/api/sessions", { body: { ...where(), mode: mode.value, permission: permission.value } }),
  );
  if (!created) return undefined;
  const params = { path: { session_id: created.data.id } };
  const sent = await attempt(api.POST("/api/sessions/{session_id}/messages", { params, body }));
  if (sent) go("sessions", created.data.id);
  return sent;
}
</script>

<template>
  <PageHeader :title="t('new_session')" />
  <div class="page">
    <div class="start column stack">
      <div>
        <h2>{{ t("welcome") }}</h2>
        <p class="grey">{{ t("welcome_note") }}</p>
      </div>
      <div class="pair">
        <label class="labelled">
          <span>{{ t("host") }}</span>
          <input
            v-model.trim="host"
            class="field mono"
            list="hosts"
            spellcheck="false"
            :placeholder="t('host_hint')"
            @change="settle"
          />
        </label>
        <label v-if="host !== 'none'" class="labelled">
          <span>{{ t("folder") }}</span>
          <input
            v-model.trim="folder"
            class="field mono"
            spellcheck="false"
            :placeholder="t('folder_hint')"
            @change="settle"
          />
        </label>
        <datalist id="hosts"><option v-for="name in hosts" :key="name" :value="name" /></datalist>
        <div class="quick line">
          <button
            v-for="name in [...hosts.slice(0, 5), 'none']"
            :key="name"
            class="button quiet slight"
            :aria-pressed="name === host"
            @click="pick(name)"
          >
            {{ hostName(name) }}
          </button>
        </div>
      </div>
      <div class="pair" role="radiogroup" :aria-label="t('mode')">
        <label v-for="each in MODES" :key="each" class="entry mode">
          <input v-model="mode" type="radio" name="mode" :value="each" />
          <span
            ><b>{{ t(`mode_${each}`) }}</b
            ><span class="grey small">{{ t(`mode_${each}_note`) }}</span></span
          >
        </label>
      </div>
    </div>
    <InputDock><MessageComposer v-model:permission="permission" :host="host" :send="send" /></InputDock>
  </div>
</template>

<style scoped>
.page {
  display: flex;
  flex: 1;
  flex-direction: column;
  justify-content: safe center;
  min-height: 0;
  padding-bottom: 8vh;
  overflow-y: auto;
}
.start {
  gap: 16px;
  padding-block: 20px 16px;
}
h2 {
  margin-bottom: 2px;
  font-size: 22px;
  letter-spacing: -0.02em;
}
.pair {
  display: grid;
  grid-template-columns: 1fr 1fr;
  gap: 6px 10px;
}
.quick {
  grid-column: 1 / -1;
  flex-wrap: wrap;
  gap: 2px;
}
.mode {
  align-items: start;
  padding: 9px 11px;
  border: 1px solid var(--line);
  border-radius: 9px;
  cursor: pointer;
}
.mode:has(:checked) {
  border-color: var(--edge);
  background: var(--sunken);
}
.mode input {
  margin-top: 3px;
}
b {
  display: block;
  font-weight: 500;
}
</style>

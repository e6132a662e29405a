<script setup lang="ts">
import { computed, ref } from "vue";
import { form, unstored } from "../../state/rolloutForm";
import { hostName, t } from "../../state/words";
import { setup } from "../../state/workspace";

const query = ref("");
const picked = computed(() => new Set(form.value.picked));
// A host that has left the configuration stays in view for as long as it is picked.
const known = [...new Set(["local", ...(setup.value?.hosts ?? []), ...form.value.picked])];
const shown = computed(() => known.filter((host) => host.toLowerCase().includes(query.value.toLowerCase())));
const remote = computed(() => shown.value.filter((host) => host !== "local"));
const all = computed(() => remote.value.length > 0 && remote.value.every((host) => picked.value.has(host)));

function pick(hosts: string[], wanted: boolean) {
  const named = new Set(hosts);
  form.value.picked = known.filter((host) => (named.has(host) ? wanted : picked.value.has(host)));
}
</script>

<template>
  <div class="sources">
    <div class="labelled" role="group" :aria-label="t('rollouts.configured_hosts')">
      <span>{{ t("rollouts.configured_hosts") }}</span>
      <div class="list field">
        <div class="line top">
          <input
            v-model.trim="query"
            class="grow"
            spellcheck="false"
            :placeholder="t('rollouts.filter')"
            :aria-label="t('rollouts.filter')"
          />
          <label class="line small fixed">
            <input type="checkbox" :checked="all" :disabled="!remote.length" @change="pick(remote, !all)" />
            {{ t("rollouts.pick_all") }}
          </label>
        </div>
        <div class="names">
          <label v-for="host in shown" :key="host" class="entry">
            <input type="checkbox" :checked="picked.has(host)" @change="pick([host], !picked.has(host))" />
            <span class="clip">{{ hostName(host) }}</span>
          </label>
        </div>
      </div>
    </div>
    <label class="labelled">
      <span>{{ t("rollouts.typed_hosts") }}</span>
      <textarea
        v-model="unstored.typed"
        class="list field mono"
        spellcheck="false"
        autocomplete="off"
        :placeholder="t('rollouts.typed_hint')"
      />
    </label>
  </div>
</template>

<style scoped>
.sources {
  display: grid;
  grid-template-columns: 1fr 1fr;
  gap: 10px;
}
.list {
  height: 156px;
}
div.list {
  display: flex;
  flex-direction: column;
  padding: 0;
}
.top {
  flex: none;
  height: 30px;
  padding: 0 11px;
  border-bottom: 1px solid var(--line);
}
.names {
  overflow-y: auto;
  padding: 3px;
}
.entry {
  min-height: 26px;
  padding-block: 2px;
  cursor: pointer;
}
</style>

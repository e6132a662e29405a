<script setup lang="ts">
import { computed } from "vue";
import logo from "../../icon.svg";
import { shortcut } from "../../lib/keys";
import { href, route } from "../../state/route";
import { dialog, now, switchTheme } from "../../state/shell";
import { age, hostName, switchLanguage, t } from "../../state/words";
import { hosts, sessions, setup } from "../../state/workspace";
import AppIcon from "../base/AppIcon.vue";
import IconButton from "../base/IconButton.vue";
import RolloutList from "../rollout/RolloutList.vue";
import SideSection from "./SideSection.vue";
import StatusDot from "./StatusDot.vue";

const HOSTS_SHOWN = 6;
const minute = computed(() => Math.floor(now.value / 60) * 60);
const current = (page: string, argument: string) =>
  route.value.page === page && route.value.argument === argument ? "page" : undefined;
</script>

<template>
  <nav class="sidebar" :aria-label="t('sidebar')">
    <div class="brand line"><img :src="logo" alt="" width="20" height="20" /><b class="grow">Surefoot</b></div>
    <a class="entry" :href="href('new')" :aria-current="current('new', '')">
      <AppIcon class="grey" name="compose" />{{ t("new_session") }}
    </a>
    <a class="entry" :href="href('apply')" :aria-current="current('apply', '')">
      <AppIcon class="grey" name="fleet" />{{ t("rollouts.new") }}
    </a>
    <button class="entry" @click="dialog = 'palette'">
      <AppIcon class="grey" name="search" /><span class="grow">{{ t("search") }}</span
      ><kbd>{{ shortcut("K") }}</kbd>
    </button>
    <div class="lists grow">
      <SideSection :title="t('hosts')">
        <a
          v-for="host in hosts.slice(0, HOSTS_SHOWN)"
          :key="host"
          class="entry"
          :href="href('new', host)"
          :aria-current="current('new', host)"
        >
          <AppIcon class="grey" :name="host === 'local' ? 'local' : 'host'" /><span class="clip">{{
            hostName(host)
          }}</span>
        </a>
        <button v-if="hosts.length > HOSTS_SHOWN" class="entry grey" @click="dialog = 'palette'">
          <AppIcon name="more" />{{ t("more_hosts", { count: hosts.length - HOSTS_SHOWN }) }}
        </button>
      </SideSection>
      <RolloutList :minute="minute" />
      <SideSection :title="t('sessions')">
        <a
          v-for="session in sessions"
          :key="session.id"
          class="entry session"
          :href="href('sessions', session.id)"
          :aria-current="current('sessions', session.id)"
        >
          <StatusDot :status="session.status" :verdict="session.verdict" />
          <span class="clip">{{ session.title }}</span>
          <span class="where line grey small">
            <span class="clip grow">{{ hostName(session.host) }}</span>
            <span class="fixed">{{ age(minute - session.updated) }}</span>
          </span>
        </a>
        <p v-if="!sessions.length" class="empty grey">{{ t("no_sessions") }}</p>
      </SideSection>
    </div>
    <div class="foot line">
      <button class="entry grow" :title="t('choose_model')" @click="dialog = 'model'">
        <AppIcon class="grey" name="model" /><span class="clip small">{{ setup?.model ?? t("choose_model") }}</span>
      </button>
      <button class="button quiet square small" :title="t('switch_language')" @click="switchLanguage">
        {{ t("other_language") }}
      </button>
      <IconButton icon="theme" :label="t('switch_theme')" @click="switchTheme" />
    </div>
  </nav>
</template>

<style scoped>
.sidebar {
  display: flex;
  flex: none;
  flex-direction: column;
  width: 248px;
  padding: 8px;
  background: var(--ground);
  color: var(--soft);
}
.brand {
  flex: none;
  height: 44px;
  padding: 0 6px;
  color: var(--text);
  font-size: 14px;
}
b {
  font-weight: 600;
  letter-spacing: -0.01em;
}
.lists {
  overflow-y: auto;
}
.lists :deep(.session) {
  position: relative;
  display: grid;
  grid-template-columns: 16px minmax(0, 1fr);
  gap: 0 8px;
  padding-block: 5px;
}
.lists :deep(.where) {
  grid-column: 2;
}
.empty {
  padding: 4px 8px;
}
.foot {
  gap: 2px;
  padding-top: 6px;
}
</style>

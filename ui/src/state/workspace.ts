import { computed, shallowRef, watch } from "vue";
import { api, attempt, quietly, token } from "../api/client";
import type { ListedRollout, SessionEntry, Setup } from "../api/types";

export const setup = shallowRef<Setup>();
export const sessions = shallowRef<SessionEntry[]>([]);
export const rollouts = shallowRef<ListedRollout[]>([]);

/** Hosts in use come first, then the rest of ssh's configuration. */
export const hosts = computed(() => {
  const used = sessions.value.map((session) => session.host).sort();
  return [...new Set(["local", ...used, ...(setup.value?.hosts ?? [])])].filter((host) => host !== "none");
});

export async function loadSetup() {
  setup.value = (await attempt(api.GET("/api/setup"), quietly))?.data ?? setup.value;
}

async function loadRollouts() {
  const listed = await attempt(api.GET("/api/rollouts"), quietly);
  if (listed && JSON.stringify(listed.data) !== JSON.stringify(rollouts.value)) rollouts.value = listed.data;
}

export async function refresh() {
  void loadRollouts();
  const [listed] = await Promise.all([attempt(api.GET("/api/sessions"), quietly), setup.value ?? loadSetup()]);
  if (listed && JSON.stringify(listed.data) !== JSON.stringify(sessions.value)) sessions.value = listed.data;
}

watch(token, () => Promise.all([refresh(), loadSetup()]));
setInterval(() => document.hidden || refresh(), 2000);

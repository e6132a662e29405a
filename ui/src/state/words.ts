import { computed, shallowRef, watch } from "vue";
import { stored } from "../lib/stored";

const offered = document.documentElement.lang;
const chosen = stored<string | null>("language", null);
const catalogue = shallowRef<Record<string, string>>({});

export const language = computed(() => chosen.value ?? offered);

export const switchLanguage = () => (chosen.value = language.value === "zh" ? "en" : "zh");

export async function loadWords() {
  const wanted = language.value;
  const words = await (await fetch(`/words/${wanted}`)).json();
  if (wanted !== language.value) return;
  catalogue.value = words;
  document.documentElement.lang = wanted === "zh" ? "zh-Hans" : wanted;
}
watch(language, loadWords);

export const t = (name: string, values: Record<string, string | number> = {}) =>
  (catalogue.value[name] ?? name).replace(/\{(\w+)\}/g, (_, key: string) => String(values[key]));

export const hostName = (host: string) => (["local", "none"].includes(host) ? t(`host_${host}`) : host);

export function duration(total: number): string {
  const whole = Math.max(0, Math.floor(total));
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return t(hours ? "hours" : minutes ? "minutes" : "seconds", { hours, minutes, seconds: whole % 60 });
}

export function age(seconds: number): string {
  const units = { days_ago: 86400, hours_ago: 3600, minutes_ago: 60 };
  const unit = Object.entries(units).find(([, size]) => seconds >= size);
  return unit ? t(unit[0], { count: Math.floor(seconds / unit[1]) }) : t("now");
}

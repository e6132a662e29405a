<script setup lang="ts">
import { computed } from "vue";
import type { Status, Verdict } from "../../api/types";
import { t } from "../../state/words";
import AppIcon from "../base/AppIcon.vue";

const MARKS: Record<Status | Verdict, [icon: string, look: string]> = {
  new: ["pending", "grey"],
  running: ["running", "blue"],
  waiting: ["alert", "amber"],
  finished: ["tick", "grey"],
  failed: ["close", "red"],
  interrupted: ["skipped", "grey"],
  proved: ["proved", "green"],
  unproved: ["unproved", "amber"],
  unchanged: ["unchanged", "grey"],
};

const props = defineProps<{ status: Status; verdict?: Verdict | null }>();
const judged = computed(() => (["finished", "failed"].includes(props.status) ? props.verdict : null));
const label = computed(() => t(judged.value ? `verdict_${judged.value}` : `status_${props.status}`));
const mark = computed(() => MARKS[judged.value ?? props.status]);
</script>

<template>
  <span class="line" role="img" :aria-label="label" :title="label">
    <AppIcon :name="mark[0]" :class="mark[1]" />
  </span>
</template>

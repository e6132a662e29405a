<script setup lang="ts">
import type { Status } from "../../api/types";
import { t } from "../../state/words";
import AppIcon from "../base/AppIcon.vue";

const MARKS: Record<Status, [icon: string, look: string]> = {
  new: ["pending", "grey"],
  running: ["running", "blue"],
  waiting: ["alert", "amber"],
  finished: ["tick", "grey"],
  failed: ["close", "grey"],
  interrupted: ["skipped", "grey"],
};

defineProps<{ status: Status }>();
</script>

<template>
  <span class="line" role="img" :aria-label="t(`status_${status}`)" :title="t(`status_${status}`)">
    <AppIcon :name="MARKS[status][0]" :class="MARKS[status][1]" />
  </span>
</template>

<script setup lang="ts">
import { computed, ref } from "vue";
import { t } from "../../state/words";
import AppIcon from "../base/AppIcon.vue";

const props = defineProps<{ text: string; live?: boolean }>();
const chosen = ref<boolean>();
const open = computed(() => chosen.value ?? !!props.live);
</script>

<template>
  <div class="grey small">
    <button class="line" :aria-expanded="open" @click="chosen = !open">
      <b class="fixed">{{ t("reasoning") }}</b>
      <span v-if="!open" class="clip">{{ text.slice(0, 200) }}</span>
      <AppIcon class="arrow" name="arrow" />
    </button>
    <p v-if="open" class="wrap">{{ text.trim() }}</p>
  </div>
</template>

<style scoped>
button {
  max-width: 100%;
}
b {
  font-weight: 500;
}
</style>

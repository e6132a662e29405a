<script setup lang="ts">
import { ref, watch } from "vue";
import { t } from "../../state/words";

const props = defineProps<{ text: string; follow?: boolean }>();
const box = ref<HTMLElement>();

watch([box, () => props.text], () => props.follow && box.value?.scrollTo(0, box.value.scrollHeight), { flush: "post" });
</script>

<template>
  <pre ref="box" class="output well wrap" tabindex="0" role="group" :aria-label="t('output')">{{ text.trimEnd() }}</pre>
</template>

<style scoped>
.output {
  max-height: 220px;
  overflow-y: auto;
  color: var(--soft);
}
</style>

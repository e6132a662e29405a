<script setup lang="ts">
import { ref } from "vue";
import { copy } from "../../lib/clipboard";
import { t } from "../../state/words";
import IconButton from "./IconButton.vue";

const props = defineProps<{ text: string }>();
const copied = ref(false);

async function press() {
  copied.value = await copy(props.text);
  setTimeout(() => (copied.value = false), 1500);
}
</script>

<template>
  <IconButton class="slight" :icon="copied ? 'tick' : 'copy'" :label="t(copied ? 'copied' : 'copy')" @click="press" />
</template>

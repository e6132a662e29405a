<script setup lang="ts">
import { ref } from "vue";
import type { Upload } from "../../api/types";
import { asUpload } from "../../lib/files";
import AppIcon from "../base/AppIcon.vue";

const props = defineProps<{ label: string; limit: number }>();
const emit = defineEmits<{ open: [upload: Upload] }>();
const picker = ref<HTMLInputElement>();

async function take() {
  const file = picker.value?.files?.[0];
  const upload = file && (await asUpload(file, props.limit));
  if (picker.value) picker.value.value = ""; // The same file may be opened again, once it is corrected.
  if (upload) emit("open", upload);
}
</script>

<template>
  <button type="button" class="button slight" @click="picker?.click()"><AppIcon name="file" />{{ label }}</button>
  <input ref="picker" type="file" hidden @change="take" />
</template>

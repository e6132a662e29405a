<script setup lang="ts">
import { onBeforeUnmount } from "vue";
import { t } from "../../state/words";
import CopyButton from "../base/CopyButton.vue";
import MarkdownText from "../base/MarkdownText.vue";
import ModalDialog from "../base/ModalDialog.vue";

const props = defineProps<{ markdown: string; name: string }>();
const emit = defineEmits<{ close: [] }>();
const file = URL.createObjectURL(new Blob([props.markdown], { type: "text/markdown" }));

onBeforeUnmount(() => URL.revokeObjectURL(file));
</script>

<template>
  <ModalDialog :title="t('report')" wide @close="emit('close')">
    <template #tools>
      <CopyButton :text="markdown" />
      <a class="button slight" :href="file" :download="`surefoot-${name}.md`">{{ t("download") }}</a>
    </template>
    <MarkdownText :text="markdown" />
  </ModalDialog>
</template>

<script setup lang="ts">
import { onBeforeUnmount, onMounted, ref } from "vue";
import { t } from "../../state/words";
import IconButton from "./IconButton.vue";

defineProps<{ title: string; bare?: boolean; wide?: boolean }>();
const emit = defineEmits<{ close: [] }>();
const dialog = ref<HTMLDialogElement>();

onMounted(() => dialog.value?.showModal());
onBeforeUnmount(() => dialog.value?.close()); // This gives the focus back.
</script>

<template>
  <dialog
    ref="dialog"
    class="card"
    :class="{ wide }"
    :aria-label="title"
    @cancel.prevent="emit('close')"
    @mousedown.self="emit('close')"
  >
    <slot v-if="bare" />
    <div v-else class="content stack" tabindex="-1">
      <div class="line">
        <h2 class="grow">{{ title }}</h2>
        <slot name="tools" />
        <IconButton icon="close" :label="t('close')" @click="emit('close')" />
      </div>
      <slot />
    </div>
  </dialog>
</template>

<style scoped>
dialog {
  width: min(540px, 100vw - 32px);
  max-height: 80vh;
  margin: 11vh auto auto;
  padding: 0;
  color: inherit;
}
dialog.wide {
  width: min(820px, 100vw - 32px);
}
dialog::backdrop {
  background: #0a0b0e66;
}
.content {
  gap: 12px;
  padding: 12px 18px 18px;
}
h2 {
  font-size: 14px;
}
</style>

<script setup lang="ts">
import type { Button } from "../../api/types";
import { t } from "../../state/words";

defineProps<{ buttons: Button[] }>();
const emit = defineEmits<{ choose: [choice: string] }>();

// The second half of a double click, or a held key, could land on the next question.
const press = (event: MouseEvent, choice: string) => event.detail < 2 && emit("choose", choice);
</script>

<template>
  <button
    v-for="({ choice, label }, index) in buttons"
    :key="choice"
    type="button"
    class="button"
    :class="{ primary: index === 0 }"
    :title="choice === 'confirm_and_allow' ? t('confirm_and_allow_note') : undefined"
    @click="press($event, choice)"
    @keydown="$event.repeat && $event.key !== 'Tab' && $event.preventDefault()"
  >
    {{ label }}
  </button>
</template>

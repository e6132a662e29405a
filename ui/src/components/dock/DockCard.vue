<script setup lang="ts">
import type { Button } from "../../api/types";
import { isEnter, shortcut, withCommand } from "../../lib/keys";
import { t } from "../../state/words";
import ChoiceButtons from "./ChoiceButtons.vue";

const props = defineProps<{ label: string; buttons: Button[]; disabled?: boolean }>();
const emit = defineEmits<{ choose: [choice: string] }>();

function onKey(event: KeyboardEvent) {
  const first = props.buttons[0];
  if (!(first && isEnter(event) && withCommand(event)) || event.repeat || props.disabled) return;
  event.preventDefault();
  emit("choose", first.choice);
}
</script>

<template>
  <section class="card docked" :class="{ asking: buttons.length }" tabindex="-1" :aria-label="label" @keydown="onKey">
    <slot />
    <fieldset v-if="buttons.length" class="foot line" :disabled="disabled">
      <slot name="fields" />
      <ChoiceButtons :buttons="buttons" @choose="emit('choose', $event)" />
      <kbd class="away" :title="t('to_question')">{{ shortcut("J") }}</kbd>
      <kbd class="here">{{ shortcut("↵") }} {{ buttons[0]?.label }}</kbd>
    </fieldset>
  </section>
</template>

<style scoped>
kbd {
  margin-left: auto;
}
section:focus-within .away,
section:not(:focus-within) .here {
  display: none;
}
</style>

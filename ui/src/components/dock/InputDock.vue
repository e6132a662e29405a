<script setup lang="ts">
import { link } from "../../api/client";
import { problem } from "../../state/toasts";
import { t } from "../../state/words";
import AppIcon from "../base/AppIcon.vue";
import IconButton from "../base/IconButton.vue";
</script>

<template>
  <div class="dock column stack">
    <slot name="cards" />
    <p v-if="link === 'down'" class="strip amber" role="alert"><AppIcon name="alert" />{{ t("offline") }}</p>
    <p v-else-if="problem" class="strip red" role="alert">
      <AppIcon name="alert" /><span class="grow wrap">{{ problem }}</span>
      <IconButton class="slight" icon="close" :label="t('close')" @click="problem = ''" />
    </p>
    <slot />
  </div>
</template>

<style>
.dock {
  max-height: min(78%, 100% - 108px); /* The header, and a little of the conversation. */
  padding-bottom: 16px;
}
.strip {
  display: flex;
  flex: none;
  align-items: center;
  gap: 8px;
  min-height: 34px;
  padding: 4px 6px 4px 13px;
  border-radius: 9px;
  background: color-mix(in srgb, currentColor 8%, transparent);
}
</style>

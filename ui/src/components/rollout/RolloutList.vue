<script setup lang="ts">
import { ref } from "vue";
import { href, route } from "../../state/route";
import { age, t } from "../../state/words";
import { rollouts } from "../../state/workspace";
import AppIcon from "../base/AppIcon.vue";
import SideSection from "../shell/SideSection.vue";

defineProps<{ minute: number }>();
const most = ref(4);
</script>

<template>
  <SideSection v-if="rollouts.length" :title="t('rollouts.rollouts')">
    <a
      v-for="{ id, goal, badge, note, created } in rollouts.slice(0, most)"
      :key="id"
      class="entry session"
      :href="href('rollouts', id)"
      :aria-current="route.page === 'rollouts' && route.argument === id ? 'page' : undefined"
    >
      <span class="line" role="img" :aria-label="badge.label" :title="badge.label">
        <AppIcon :name="badge.icon" :class="badge.tone" />
      </span>
      <span class="clip">{{ goal }}</span>
      <span class="where line grey small">
        <span class="clip grow">{{ note }}</span>
        <span class="fixed">{{ age(minute - created) }}</span>
      </span>
    </a>
    <button v-if="rollouts.length > most" class="entry grey" @click="most = Infinity">
      <AppIcon name="more" />{{ t("rollouts.more", { count: rollouts.length - most }) }}
    </button>
  </SideSection>
</template>

<script setup lang="ts">
import { computed, reactive, ref, watch } from "vue";
import { api, attempt } from "../../api/client";
import type { Choice } from "../../api/types";
import { dialog } from "../../state/shell";
import { t } from "../../state/words";
import { loadSetup, setup } from "../../state/workspace";
import ModalDialog from "../base/ModalDialog.vue";

const OTHER = "other";
const choices = ref<Choice[]>();
const picked = ref("");
const choice = computed(() => choices.value?.find(({ name }) => name === picked.value));
const form = reactive({ name: "", base_url: "", key: "" });
const [problem, saving] = [ref(""), ref(false)];
const report = (message: string) => (problem.value = message);

void attempt(api.GET("/api/models"), report).then((listed) => {
  choices.value = listed?.data ?? [];
  const current = setup.value?.model;
  picked.value = choices.value.find(({ name }) => name === (current ?? name))?.name ?? OTHER;
});

watch(picked, () => {
  Object.assign(form, { name: choice.value?.name ?? setup.value?.model ?? "", base_url: "", key: "" });
  problem.value = "";
});

async function save() {
  saving.value = true;
  if (await attempt(api.PUT("/api/model", { body: form }), report)) {
    await loadSetup();
    dialog.value = null;
  }
  saving.value = false;
}
</script>

<template>
  <ModalDialog :title="t('choose_model')" @close="dialog = null">
    <p class="grey">{{ t("choose_model_note") }}</p>
    <form v-if="choices" class="stack" @submit.prevent="save">
      <div class="choices" role="radiogroup" :aria-label="t('model')">
        <label v-for="each in choices" :key="each.name" class="entry">
          <input v-model="picked" type="radio" name="model" :value="each.name" />
          <span class="clip grow">{{ each.key_variable ? each.provider : `${each.name} · ${each.provider}` }}</span>
          <span class="small fixed" :class="each.ready ? 'green' : 'grey'">{{
            t(each.ready ? "model_ready" : "model_needs_key")
          }}</span>
        </label>
        <label class="entry">
          <input v-model="picked" type="radio" name="model" :value="OTHER" />
          <span class="clip grow">{{ t("model_other") }}</span>
          <span class="small fixed grey">{{ t("model_other_note") }}</span>
        </label>
      </div>
      <label class="labelled"
        ><span>{{ t("model_name") }}</span
        ><input v-model="form.name" class="field mono" required spellcheck="false"
      /></label>
      <label v-if="!choice" class="labelled"
        ><span>{{ t("base_url") }}</span
        ><input v-model="form.base_url" class="field mono" spellcheck="false"
      /></label>
      <label v-if="!choice || choice.key_variable" class="labelled">
        <span>{{ t("api_key") }}</span>
        <input
          v-model="form.key"
          class="field"
          type="password"
          autocomplete="off"
          :placeholder="
            choice && !choice.ready ? t('api_key_hint', { variable: choice.key_variable ?? '' }) : t('api_key_optional')
          "
        />
      </label>
      <div class="line">
        <p class="red grow" role="alert">{{ problem }}</p>
        <button class="button primary" :disabled="saving">{{ t("use_model") }}</button>
      </div>
    </form>
  </ModalDialog>
</template>

<style scoped>
form {
  gap: 12px;
}
.choices {
  display: grid;
  grid-template-columns: repeat(2, minmax(0, 1fr));
  gap: 4px;
}
.entry {
  min-height: 34px;
  border: 1px solid var(--line);
  cursor: pointer;
}
.entry:has(:checked) {
  border-color: var(--blue);
}
</style>

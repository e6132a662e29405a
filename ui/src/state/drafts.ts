import { computed, effectScope, reactive } from "vue";
import { api, attempt } from "../api/client";
import type { NewMessage } from "../api/types";
import { asUpload } from "../lib/files";
import { stored } from "../lib/stored";
import { route } from "./route";
import { setup } from "./workspace";

const drafts = new Map<string, NewMessage>();
const lasting = effectScope(true);

/** The unsent message of the page on show. Its text outlives a reload. */
export const draft = computed(() => {
  const key = route.value.page === "new" ? "new" : `${route.value.page} ${route.value.argument}`;
  const text = () => lasting.run(() => stored(`message ${key}`, "", sessionStorage)) ?? "";
  const message = drafts.get(key) ?? reactive({ text: text(), attachments: [], plan: false });
  drafts.set(key, message);
  return message;
});

export async function attach(files: Iterable<File>) {
  const message = draft.value;
  for (const file of [...files]) {
    const body = await asUpload(file, setup.value?.upload_limit ?? 0);
    if (!body) return;
    const checked = await attempt(api.POST("/api/attachments", { body }));
    if (checked) message.attachments.push({ ...body, name: checked.data.name });
  }
}

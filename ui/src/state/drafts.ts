import { computed, effectScope, reactive } from "vue";
import { api, attempt } from "../api/client";
import type { NewMessage } from "../api/types";
import { stored } from "../lib/stored";
import { route } from "./route";
import { toast } from "./toasts";
import { t } from "./words";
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

function inBase64(blob: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split("base64,")[1] ?? "");
    reader.onerror = reject;
    reader.readAsDataURL(blob);
  });
}

export async function attach(files: Iterable<File>) {
  const message = draft.value;
  for (const file of [...files]) {
    // One byte past the limit is enough for the server to refuse it by name.
    const data = await inBase64(file.slice(0, (setup.value?.upload_limit ?? 0) + 1)).catch(() => undefined);
    if (data === undefined) return toast(t("unreadable_file", { name: file.name }));
    const checked = await attempt(api.POST("/api/attachments", { body: { name: file.name, data } }));
    if (checked) message.attachments.push({ name: checked.data.name, data });
  }
}

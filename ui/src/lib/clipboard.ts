import { toast } from "../state/toasts";
import { t } from "../state/words";

export async function copy(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    toast(t("copy_failed"));
    return false;
  }
}

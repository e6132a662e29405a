import { onBeforeUnmount, watchEffect, type Ref } from "vue";
import { pageCommands, type Command } from "../state/shell";
import { withCommand } from "./keys";

/** While the calling page is on show, its commands are in the palette and the stop key is its own. */
export function usePageCommands(commands: Ref<Command[]>, stop: () => unknown) {
  const onKey = (event: KeyboardEvent) => withCommand(event) && event.key === "." && stop();
  watchEffect(() => (pageCommands.value = commands.value));
  addEventListener("keydown", onKey);
  onBeforeUnmount(() => {
    removeEventListener("keydown", onKey);
    pageCommands.value = [];
  });
}

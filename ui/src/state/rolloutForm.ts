import { onScopeDispose, reactive, shallowRef, watch } from "vue";
import type { Upload } from "../api/types";
import { stored } from "../lib/stored";
import { language } from "./words";

/** The part of a new rollout that outlives a reload. */
export const form = stored(
  "rollout",
  { text: "", name: "", picked: [] as string[], limit: "", cwd: "", canary: "", batch: "", maxFail: "", check: false },
  sessionStorage,
);

/** The part that may hold secrets, and so goes into no storage. */
export const unstored = reactive({ typed: "", file: null as Upload | null, values: new Map<string, string>() });

/** What the server says of an input, once typing pauses. A late answer to an earlier input is dropped. */
export function useFacts<Input, Facts>(input: () => Input | null, ask: (input: Input) => Promise<Facts | undefined>) {
  const facts = shallowRef<Facts>();
  let [timer, turn] = [0, 0];
  watch(
    [input, language],
    ([given]) => {
      const own = ++turn;
      clearTimeout(timer);
      timer = setTimeout(
        async () => {
          const answer = given === null ? undefined : await ask(given);
          if (own === turn) facts.value = answer;
        },
        own === 1 ? 0 : 250,
      );
    },
    { immediate: true },
  );
  onScopeDispose(() => clearTimeout(timer));
  return facts;
}

import { shallowReactive, watch } from "vue";
import type { Session } from "../../state/session";
import { language } from "../../state/words";

export type Typed = [command: string, isProof: boolean];

/** Has the server judge the checks and the proof that the user types, as it judges the model's. */
export function useMarks(session: Session, typed: () => Typed[]) {
  const notes = shallowReactive(new Map<string, string>());
  const key = (each: Typed) => JSON.stringify([language.value, ...each]);

  async function judge(each: Typed) {
    const [name, note] = [key(each), (await session.markCheck(...each))?.data.note];
    if (note !== undefined) notes.set(name, note);
    return note;
  }
  const judgeAll = () => Promise.all(typed().flatMap((each) => (notes.has(key(each)) ? [] : [judge(each)])));
  watch(() => typed().map(key).join(), judgeAll, { immediate: true });

  return {
    note: (command: string, isProof = false) => notes.get(key([command, isProof])) ?? "",
    /** False if a mark has come only now, so that the user cannot have seen it. */
    allSeen: async () => (await judgeAll()).every((note) => note === ""),
  };
}

export type Marks = ReturnType<typeof useMarks>;

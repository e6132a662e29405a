import type { EditedStep, Row } from "../../api/types";

/** A step in the draft editor. `key` is its row's id, unless the user added it. */
export interface DraftStep {
  key: string;
  title: string;
  detail: string;
  /** Set once the user writes in the field. */
  check?: string;
  keep: boolean;
}

export const draftOf = (row: Row): DraftStep => ({ key: row.id, title: row.title, detail: row.detail, keep: false });

export const isRetitled = (step: DraftStep, row?: Row) => step.title.trim().replace(/\s+/g, " ") !== row?.title;

/** Only what the user changed is sent: the rows spell out hidden characters, and are not the originals. */
export function edited(step: DraftStep, row?: Row): EditedStep {
  return {
    id: step.key,
    title: step.title,
    detail: step.detail === row?.detail ? undefined : step.detail,
    check: step.check,
    keep: step.keep || !isRetitled(step, row),
  };
}

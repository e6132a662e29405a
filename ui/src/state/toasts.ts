import { ref } from "vue";

/** The latest thing that went wrong. It stays until it is closed, or the next action succeeds. */
export const problem = ref("");

export const toast = (message: string) => void (problem.value = message);

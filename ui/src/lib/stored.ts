import { ref, watch, type Ref } from "vue";

/** A value that outlives a reload. With local storage, it also follows the page's other tabs. */
export function stored<T>(key: string, initial: T, storage: Storage = localStorage): Ref<T> {
  const read = (): T => {
    try {
      return JSON.parse(storage.getItem(key) ?? "");
    } catch {
      return initial;
    }
  };
  const value = ref(read()) as Ref<T>;
  const save = () => {
    try {
      storage.setItem(key, JSON.stringify(value.value));
    } catch {
      // Storage is full. The value still lasts as long as the page.
    }
  };
  watch(value, save, { deep: true, flush: "sync" });
  if (storage === localStorage) addEventListener("storage", (event) => event.key === key && (value.value = read()));
  return value;
}

import type { Component } from "vue";
import NewRolloutPage from "./NewRolloutPage.vue";
import NewSessionPage from "./NewSessionPage.vue";
import RolloutPage from "./RolloutPage.vue";
import SessionPage from "./SessionPage.vue";

/** The component for each `#/PAGE/ARGUMENT`. It gets the prop `argument`, and is made anew when that changes. */
export const PAGES: Record<string, Component> = {
  new: NewSessionPage,
  sessions: SessionPage,
  apply: NewRolloutPage,
  rollouts: RolloutPage,
};

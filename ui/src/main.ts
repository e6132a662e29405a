import { createApp } from "vue";
import App from "./App.vue";
import { loadWords } from "./state/words";
import "./styles/theme.css";
import "./styles/base.css";
import "./styles/controls.css";

void loadWords().then(() => createApp(App).mount("#app"));

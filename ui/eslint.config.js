import vue from "eslint-plugin-vue";
import typescript from "typescript-eslint";

export default [
  { ignores: ["src/api/schema.d.ts"] },
  ...typescript.configs.strict,
  ...vue.configs["flat/recommended"],
  {
    files: ["**/*.vue"],
    languageOptions: { parserOptions: { parser: typescript.parser } },
    rules: {
      ...vue.configs["no-layout-rules"]?.rules,
      // All wording comes from the server's catalogue.
      "vue/no-bare-strings-in-template": ["error", { allowlist: ["Surefoot", "sudo", "+", "−", "/", "·", "."] }],
      "vue/require-default-prop": "off",
    },
  },
];

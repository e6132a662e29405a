import DOMPurify from "dompurify";
import MarkdownIt from "markdown-it";

// The server has spelt out hidden characters. Entities and percent escapes must not bring them back.
const markdown = new MarkdownIt({ html: false, breaks: true }).disable(["entity", "reference"]);
markdown.normalizeLinkText = (text) => text;

const { rules } = markdown.renderer;
const escape = markdown.utils.escapeHtml;
rules.image = (tokens, index) => escape(`![${tokens[index]?.content}](${tokens[index]?.attrGet("src")})`);
rules.link_open = (tokens, index) => {
  const address = escape(String(tokens[index]?.attrGet("href")));
  return `<a href="${address}" title="${address}" target="_blank" rel="noopener noreferrer">`;
};
// The library aligns cells with style attributes, which the content security policy forbids.
rules.th_open = rules.td_open = (tokens, index) =>
  `<${tokens[index]?.tag} class="${String(tokens[index]?.attrGet("style") ?? "").replace("text-align:", "")}">`;

export type Block = { code: string } | { html: string };

/** Top-level blocks, so that streaming redraws only the last. Pass `html` through `clean` before use. */
export function blocks(text: string): Block[] {
  const tokens = markdown.parse(text, {});
  const found: Block[] = [];
  let start = 0;
  tokens.forEach((token, index) => {
    if (token.level > 0 || token.nesting > 0) return;
    const html = () => markdown.renderer.render(tokens.slice(start, index + 1), markdown.options, {});
    found.push(token.tag === "code" ? { code: token.content.replace(/\n$/, "") } : { html: html() });
    start = index + 1;
  });
  return found;
}

const TAGS = "p br hr h1 h2 h3 h4 h5 h6 ul ol li blockquote pre code em strong s a table thead tbody tr th td";

export const clean = (html: string) =>
  DOMPurify.sanitize(html, {
    ALLOWED_TAGS: TAGS.split(" "),
    ALLOWED_ATTR: ["href", "title", "target", "rel", "class", "start"],
    ADD_URI_SAFE_ATTR: ["target", "rel", "start"],
    ALLOWED_URI_REGEXP: /^(https?|mailto):/i,
  });

import type { MarkedToken, Token, Tokens } from "marked";
import { type ComponentChild, h } from "preact";
import { useMemo } from "preact/hooks";
import { withoutCodes } from "../../core/escapes.ts";
import { CodeBlock, coloured } from "../parts/CodeBlock.tsx";
import { decodeEntities, isSafeLink, tokenize } from "./tokens.ts";

const MAX_DEPTH = 24;

/**
 * Renders the agent's Markdown as elements, token by token. Nothing in it can run a script or load a
 * resource.
 */
export function Markdown({ text }: { text: string }) {
  return useMemo(() => <div class="markdown">{markdownNodes(text)}</div>, [text]);
}

export function markdownNodes(source: string): ComponentChild {
  // An agent may quote a log with its colour codes.
  const text = withoutCodes(source);
  const tokens = tokenize(text);
  return tokens ? nodes(tokens, 0) : <p class="verbatim">{text}</p>;
}

function nodes(tokens: readonly Token[], depth: number): ComponentChild[] {
  return tokens.map((token) => (depth > MAX_DEPTH ? token.raw : node(token as MarkedToken, depth + 1)));
}

function node(token: MarkedToken, depth: number): ComponentChild {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? nodes(token.tokens, depth) : decodeEntities(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p>{nodes(token.tokens, depth)}</p>;
    case "heading":
      // The page's own headings take the first two levels.
      return h(`h${Math.min(6, Math.max(3, token.depth + 1))}`, null, nodes(token.tokens, depth));
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, nodes(token.tokens, depth));
    case "br":
    case "hr":
      return h(token.type, null);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return codeBlock(token.text, token.lang?.split(/\s/)[0] ?? "");
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "link":
      return link(token.href, nodes(token.tokens, depth), token.raw);
    case "list":
      return list(token, depth);
    case "table":
      return table(token, depth);
    default:
      // Anything else is shown as text. That includes images: the request for one could leak what the agent
      // has read to another host.
      return token.raw;
  }
}

function codeBlock(code: string, language: string): ComponentChild {
  return (
    <CodeBlock code={code} language={language}>
      {coloured(code, language)}
    </CodeBlock>
  );
}

function link(url: string, label: ComponentChild, raw: string): ComponentChild {
  if (!isSafeLink(url)) return raw;
  const href = decodeEntities(url);
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  );
}

function list(token: Tokens.List, depth: number): ComponentChild {
  const items = token.items.map((item) => h("li", null, nodes(item.tokens, depth)));
  return token.ordered ? <ol start={token.start === "" ? 1 : token.start}>{items}</ol> : <ul>{items}</ul>;
}

function table(token: Tokens.Table, depth: number): ComponentChild {
  const row = (cells: Tokens.TableCell[]) =>
    h(
      "tr",
      null,
      cells.map((cell) => h(cell.header ? "th" : "td", { class: cell.align }, nodes(cell.tokens, depth))),
    );
  return h(
    "div",
    { class: "table-scroll", tabIndex: 0 },
    <table>
      <thead>{row(token.header)}</thead>
      <tbody>{token.rows.map(row)}</tbody>
    </table>,
  );
}

/** Reads and highlights text in a row's virtual DOM, so that a search matches exactly what the user sees. */

import { type ComponentChildren, cloneElement, h, isValidElement, type VNode } from "preact";
import { queryPattern } from "../../state/search.ts";

const INLINE = new Set<unknown>(["a", "code", "del", "em", "span", "strong"]);
/** Separates block elements. It cannot be typed, so a match never spans two blocks. */
const BREAK = "\0";

/** The same elements, with `change` applied to each piece of text in reading order. */
function mapText(node: ComponentChildren, change: (text: string) => ComponentChildren): ComponentChildren {
  if (typeof node === "string") return change(node);
  if (Array.isArray(node)) return node.map((child) => mapText(child, change));
  if (!isValidElement(node)) return node;
  const { type, props } = node as VNode<{ class?: string }>;
  const edge = INLINE.has(type) ? "" : type === "br" ? "\n" : BREAK;
  change(edge);
  if (props.class === "unseen" || props.children == null) return node;
  const children = mapText(props.children, change);
  change(edge);
  return cloneElement(node, { children });
}

export function textOf(node: ComponentChildren): string {
  const pieces: string[] = [];
  mapText(node, (text) => pieces.push(text));
  return pieces.join("");
}

/** A match that spans elements gets a mark in each, and `data-match` on the first. */
export function markMatches(node: ComponentChildren, query: string): ComponentChildren {
  const pattern = queryPattern(query);
  if (!pattern) return node;
  // Mark fewer matches for a query of one or two characters: it matches nearly everywhere, and the user is
  // probably still typing.
  const limit = /^.?[ -~]$/.test(query) ? 20 : 1000;
  const matches = textOf(node).matchAll(new RegExp(pattern, "gi"));
  let match = matches.next().value;
  let marked = 0;
  let reached = 0;
  return mapText(node, (text) => {
    const start = reached;
    reached += text.length;
    const pieces: ComponentChildren[] = [];
    let done = 0;
    while (match && match.index < reached && text) {
      const from = match.index - start;
      const to = from + match[0].length;
      const mark = h("mark", { "data-match": from >= 0 || undefined }, text.slice(Math.max(0, from), to));
      pieces.push(text.slice(done, Math.max(0, from)), mark);
      done = to;
      if (to > text.length) break;
      match = ++marked < limit ? matches.next().value : undefined;
    }
    return done ? [...pieces, text.slice(done)] : text;
  });
}

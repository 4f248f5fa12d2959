import { h } from "preact";
import { queryPattern } from "../../state/search.ts";

const MAX_MARKS = 200;

/** The text, with what the query finds in it marked. */
export function markFinds(text: string | undefined, query: string) {
  const pattern = queryPattern(query);
  if (!pattern || !text) return text;
  return text
    .split(pattern)
    .map((piece, index) => (index % 2 && index < MAX_MARKS ? h("mark", null, piece) : piece));
}

/** Filters and searches the rows of a trace. */

import type { Row } from "../core/index.ts";

export const FILTERS = {
  all: () => true,
  tools: (row: Row) => row.kind === "tool",
  messages: (row: Row) => ["prompt", "assistant", "steer", "final"].includes(row.kind) && !row.preview,
  problems: (row: Row) => row.kind === "error" || row.kind === "canceled" || row.tool?.state === "failed",
};
export type Filter = keyof typeof FILTERS;

/**
 * Matches the query literally, ignoring case. A space matches any white space, and ' also matches the curly
 * quotes that gcc prints.
 */
export function queryPattern(query: string): RegExp | null {
  const literal = query.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const loose = literal.replace(/\s+/g, "\\s+").replace(/['‘’]/g, "['‘’]");
  return loose ? new RegExp(`(${loose})`, "i") : null;
}

export function findRows(
  rows: readonly Row[],
  filter: Filter,
  query: string,
  shownText: (row: Row) => string,
): Row[] {
  const pattern = queryPattern(query);
  return rows.filter((row) => FILTERS[filter](row) && (!pattern || pattern.test(shownText(row))));
}

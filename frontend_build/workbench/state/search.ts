/** Finding rows. */

import type { Row } from "../core/index.ts";

export const FILTERS = {
  all: () => true,
  tools: (row: Row) => row.kind === "tool",
  messages: (row: Row) => ["assistant", "steer", "final"].includes(row.kind),
  problems: (row: Row) => row.kind === "error" || row.kind === "canceled" || row.tool?.state === "failed",
};
export type Filter = keyof typeof FILTERS;

/** Matches the query as it was typed, in any letter case. */
export function queryPattern(query: string): RegExp | null {
  const literal = query.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return literal ? new RegExp(`(${literal})`, "i") : null;
}

export function findRows(
  rows: readonly Row[],
  filter: Filter,
  query: string,
  titleOf: (row: Row) => string,
): Row[] {
  const pattern = queryPattern(query);
  const matches = (row: Row) =>
    !pattern || [row.body, row.label, row.errorCode, titleOf(row)].some((text) => pattern.test(text ?? ""));
  // Whatever finds a preview finds the reply too.
  const narrowed = filter !== "all" || pattern !== null;
  return rows.filter((row) => FILTERS[filter](row) && matches(row) && !(narrowed && row.preview));
}

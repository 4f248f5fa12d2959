// Builds the output of `hwlab-cli client agent trace --render web`: one page of rows, and a cursor to the
// next page.
import { fields, isFields, number } from "./json.ts";
import { type Row, traceRows } from "./rows.ts";

export type ViewOptions = {
  afterSeq?: number | null;
  tail?: number | null;
  limit?: number | null;
  full?: boolean;
};

export type TraceView = ReturnType<typeof traceView>;

const BODY_CHARS = 4000;

/** Applies `afterSeq`, then `tail` (the last rows), then `limit` (the first of those). */
export function traceView(raw: unknown, options?: ViewOptions | null) {
  const trace = fields(raw);
  const all = traceRows(trace, { noise: true });
  const { traceId, status, reply, sourceEventCount, noiseEventCount, warnings } = all;
  const placed = place(all.rows);
  const [afterSeq = null, tail = null, rowLimit = null] = [
    options?.afterSeq,
    options?.tail,
    options?.limit,
  ].map(number);

  const later = afterSeq === null ? placed : placed.filter(({ position }) => position > afterSeq);
  const recent = tail === null ? later : later.slice(Math.max(0, later.length - tail));
  const chosen = rowLimit === null ? recent : recent.slice(0, Math.max(0, rowLimit));
  const hasMore = chosen.length < recent.length;
  const nextAfterSeq = Math.floor(
    chosen.reduce((most, { position }) => Math.max(most, position), afterSeq ?? 0),
  );
  const rows = chosen.map(({ row }) => sized(row, options?.full === true));

  const command = `hwlab-cli client agent trace ${shellWord(traceId ?? "TRACE")} --render web`;
  const drillDown = {
    nextCommand: `${command} --after-seq ${nextAfterSeq}${hasMore ? "" : " --tail 80"}`,
    fullCommand: `${command} --full`,
    rawCommand: `${command} --raw`,
  };
  const counts = {
    sourceEventCount,
    renderedRowCount: placed.length,
    returnedRowCount: rows.length,
    sourceSeqRange: sourceSeqRange(rows),
    noiseEventCount,
    omittedNoiseCount: noiseEventCount,
  };
  // Pass cloud-api's status through unchanged: scripts recognise a failed turn by that value.
  const traceStatus = typeof trace.status === "string" ? trace.status : status;
  return {
    traceId,
    status: traceStatus,
    traceStatus,
    turnStatus: status,
    render: "web",
    summary: {
      traceId,
      traceStatus,
      terminalStatus: status === "running" || status === "missing" ? null : status,
      ...counts,
      lastRenderedRow: brief(placed.at(-1)?.row),
      rendererWarningCount: warnings.length,
      fullBodyAvailable: true,
    },
    cursor: { afterSeq, tail, rowLimit, nextAfterSeq, hasMore, ...drillDown },
    drillDown,
    rendererWarnings: warnings,
    ...counts,
    canonicalEventCount: sourceEventCount - all.repeatCount,
    duplicateSourceEventCount: all.repeatCount,
    timestampRollbackCount: warnings.find(({ kind }) => kind === "timestamp_rollback")?.count ?? 0,
    assistantText: reply ?? all.rows.findLast((row) => row.kind === "assistant")?.body ?? null,
    rows,
    ...(reply === null ? {} : { finalResponse: { ...fields(trace.finalResponse), text: reply } }),
    ...(isFields(trace.traceSummary) ? { traceSummary: trace.traceSummary } : {}),
  };
}

/**
 * Returns the visible rows, each with its cursor position, which is its sourceSeq. cloud-api's own events
 * have none. They take the sourceSeq of a hidden event just before them, or else the previous row's plus 0.5.
 * Such a row may be returned twice, but is never skipped.
 */
function place(rows: readonly Row[]): { row: Row; position: number }[] {
  const placed = [];
  let highest = 0;
  let shown = 0;
  for (const row of rows) {
    highest = Math.max(highest, row.sourceSeq ?? 0);
    if (row.noise) continue;
    const position = row.sourceSeq ?? (highest > shown ? highest : highest + 0.5);
    shown = Math.max(shown, Math.floor(position));
    placed.push({ row, position });
  }
  return placed;
}

function sized(row: Row, full: boolean): Row & { bodyChars?: number } {
  if (row.body === undefined) return row;
  const bodyChars = row.body.length;
  if (full || bodyChars <= BODY_CHARS || row.bodyFormat === "markdown")
    return Object.assign(row, { bodyChars });
  const tool = row.tool && { ...row.tool, command: clip(row.tool.command), output: clip(row.tool.output) };
  return { ...row, body: clip(row.body), bodyChars, truncated: true, ...(tool && { tool }) };
}

/**
 * Removes the middle of a long text: the command is at the start, and the error and exit code are at the end.
 */
function clip(value: string): string {
  if (value.length <= BODY_CHARS) return value;
  const start = value.slice(0, BODY_CHARS / 2).replace(/[\ud800-\udbff]$/, "");
  const end = value.slice(-BODY_CHARS / 2).replace(/^[\udc00-\udfff]/, "");
  return `${start}\n…\n${end}`;
}

function sourceSeqRange(rows: readonly Row[]): { min: number; max: number } | null {
  const known = rows.map((row) => row.sourceSeq).filter((value) => value !== null);
  if (known.length === 0) return null;
  return { min: known.reduce((a, b) => Math.min(a, b)), max: known.reduce((a, b) => Math.max(a, b)) };
}

function brief(row: Row | undefined) {
  if (row === undefined) return null;
  const { rowId, seq, sourceSeq, header } = row;
  return { rowId, seq, sourceSeq, header, terminal: row.terminal === true };
}

function shellWord(value: string): string {
  return /^[\w.:-]+$/.test(value) ? value : `'${value.replaceAll("'", "'\\''")}'`;
}

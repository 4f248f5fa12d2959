// Converts trace events to rows. Scripts read rowId, tone and header, so their format is fixed. The browser
// builds its own translated header from the structured fields.
import { hideCumulative, previews } from "./cumulative.ts";
import { type Events, eventReader, finalText, type Noise, type TraceEvent } from "./events.ts";
import { type Fields, fields, instant, text } from "./json.ts";
import { ERROR_PREFIX, RESULT_COMPLETED, RESULT_PREFIX, type Role, TERMINAL_COMPLETED } from "./labels.ts";
import { reuser } from "./reuse.ts";
import { type Call, describeCall, pairCalls, type Tool, toolBody } from "./tools.ts";
import { hasEnded, type TurnStatus, turnStatus } from "./wire.ts";

export type Tone = "ok" | "warn" | "blocked" | "source";

export type RowKind = Exclude<Role, Noise> | "final" | "completion";

export type Row = {
  rowId: string;
  seq: number;
  sourceSeq: number | null;
  tone: Tone;
  header: string;
  bodyFormat: "markdown" | "text" | null;
  body?: string;
  terminal?: true;
  kind: RowKind;
  label: string;
  time: string | null;
  elapsedMs: number;
  truncated?: true;
  /**
   * The message is a copy of the reply with its white space collapsed. Scripts expect the row; the workbench
   * hides its text.
   */
  preview?: true;
  errorCode?: string;
  tool?: Tool;
  noise?: Noise;
};

export type Warning = { kind: "timestamp_rollback" | "events_dropped" | "malformed_events"; count: number };

export type TraceRows = {
  traceId: string | null;
  status: TurnStatus;
  startedAt: string | null;
  elapsedMs: number;
  rows: Row[];
  reply: string | null;
  sourceEventCount: number;
  /** The number of events that have no row and are not part of one, including repeats. */
  noiseEventCount: number;
  repeatCount: number;
  warnings: Warning[];
};

/** With `noise`, hidden events get rows too, marked with the reason. Repeats never do. */
type Options = { noise?: boolean } | null;
type Reuse = ReturnType<typeof reuser<Row>>;

export function traceRows(raw: unknown, options?: Options): TraceRows {
  return traceReader()(raw, options);
}

/**
 * Returns a `traceRows` for one trace that changes. It reads only new or changed events, and builds only their
 * rows: any other row is the same object as before. The order, the pairing and what is hidden are still decided
 * over all events, because one event that arrives or is dropped can change them anywhere.
 */
export function traceReader(): typeof traceRows {
  const readEvents = eventReader();
  const reuse = reuser<Row>();
  return (raw, options) => toRows(fields(raw), readEvents(fields(raw)), options?.noise ?? false, reuse);
}

function toRows(trace: Fields, read: Events, withNoise: boolean, reuse: Reuse): TraceRows {
  const { events, total, repeats, dropped } = read;
  const own = events.filter((event) => event.noise !== "other-command");
  const start =
    instant(trace.startedAt) ?? instant(trace.createdAt) ?? own.find((e) => e.at !== null)?.at ?? null;
  const status = statusOf(trace, own);
  const reply = finalText(trace);
  hideCumulative(events, reply, dropped > 0);
  const calls = pairCalls(events);

  const shown: Row[] = [];
  let hidden = 0;
  for (const event of events) {
    const { role, noise, message } = event;
    const call = role === "tool" ? calls.get(event) : undefined;
    if (noise !== null) hidden += 1;
    if (noise !== null ? !withNoise : role === "tool" && !call) continue;
    // The turn's status shows only in the row of an unfinished tool or of a terminal event.
    const ending = (call ? !call.ended : event.raw.terminal === true) ? status : "running";
    const build = () =>
      call
        ? toolRow(call, start, hasEnded(ending))
        : noise
          ? noiseRow(event, noise, start)
          : eventRow(event, start, ending);
    shown.push(reuse(event, [role, noise, message, call?.first, start, ending], build));
  }
  const rows = withUniqueIds(shown, reuse);
  if (status === "completed" || reply !== null)
    conclude(rows, closingEvent(trace, own), start, reply, status);

  const end = own.reduce((latest, event) => Math.max(latest, event.at ?? 0), 0);
  return {
    traceId: text(trace.traceId),
    status,
    startedAt: start === null ? null : new Date(start).toISOString(),
    elapsedMs: since(start, instant(trace.finishedAt) ?? end),
    rows,
    reply,
    sourceEventCount: total,
    noiseEventCount: hidden + repeats,
    repeatCount: repeats,
    warnings: warnings(events, dropped),
  };
}

function statusOf(trace: Fields, events: readonly TraceEvent[]): TurnStatus {
  const stated = turnStatus(trace.status);
  if (stated !== null && hasEnded(stated) && trace.status !== "result") return stated;
  const result = events.findLast((event) => event.label.startsWith(RESULT_PREFIX));
  const announced = turnStatus(result?.label.slice(RESULT_PREFIX.length));
  if (announced !== null && hasEnded(announced)) return announced;
  return stated ?? (finalText(trace) !== null ? "completed" : events.length > 0 ? "running" : "missing");
}

/** A plain row, which the other kinds start from. */
function baseRow(event: Closing, start: number | null): Row {
  const time = event.at === null ? null : new Date(event.at).toISOString();
  return {
    rowId: `event:${event.seq}`,
    seq: event.seq,
    sourceSeq: event.sourceSeq,
    tone: "warn",
    header: "",
    bodyFormat: null,
    kind: "event",
    label: event.label,
    time,
    elapsedMs: since(start, event.at),
  };
}

function eventRow(event: TraceEvent, start: number | null, status: TurnStatus): Row {
  const row = baseRow(event, start);
  const { role, raw, seq } = event;
  if (role === "request") return titled(row, "请求接受", { kind: role, rowId: `trace-request:${seq}` });
  if (role === "setup")
    return titled(row, "会话就绪", { kind: role, rowId: `trace-setup:${seq}`, tone: "source" });
  if (event.message) row.body = event.message;
  if (raw.outputTruncated === true) row.truncated = true;
  if (role === "assistant")
    return titled(row, "助手消息", { kind: role, tone: "ok", bodyFormat: "markdown" });
  if (role === "prompt") return titled(row, "用户消息", { kind: role, tone: "source", bodyFormat: "text" });
  const failed = role === "error" || role === "canceled" || raw.status === "failed";
  if (failed) {
    row.kind = role === "canceled" ? role : "error";
    row.tone = "blocked";
    const errorCode = text(raw.errorCode);
    if (errorCode) row.errorCode = errorCode;
    // An error event can have `terminal` set although the agent retries and the turn continues.
    const last = (status === "failed" || status === "canceled") && !event.label.startsWith(ERROR_PREFIX);
    if (last && raw.terminal === true) row.terminal = true;
  } else if (role === "steer") row.kind = role;
  row.header = timedHeader(row, failed ? "fail" : "run", event.label);
  return row;
}

function noiseRow(event: TraceEvent, noise: Noise, start: number | null): Row {
  const row = baseRow(event, start);
  row.tone = "source";
  row.header = timedHeader(row, "run", event.label);
  row.noise = noise;
  if (event.message) row.body = event.message;
  return row;
}

const TOOL_LOOKS = {
  running: ["warn", "run"],
  interrupted: ["warn", "run"],
  ok: ["ok", "ok"],
  failed: ["blocked", "fail"],
} as const;

function toolRow(call: Call, start: number | null, turnEnded: boolean): Row {
  const row = baseRow(call.last, start);
  const tool = describeCall(call, since(start, call.first.at), turnEnded);
  const [tone, verb] = TOOL_LOOKS[tool.state];
  if (call.last.raw.outputTruncated === true) row.truncated = true;
  return Object.assign(row, {
    rowId: `tool:${call.id}`,
    kind: "tool",
    tone,
    header: timedHeader(row, verb, tool.name),
    bodyFormat: "text",
    body: toolBody(tool),
    tool,
  } satisfies Partial<Row>);
}

type Closing = Pick<TraceEvent, "seq" | "sourceSeq" | "label" | "at">;

function closingEvent(trace: Fields, events: readonly TraceEvent[]): Closing {
  return (
    events.findLast((event) => event.label === RESULT_COMPLETED) ??
    events.findLast((event) => event.label === TERMINAL_COMPLETED) ?? {
      seq: events.at(-1)?.seq ?? 0,
      sourceSeq: null,
      label: RESULT_COMPLETED,
      at: instant(trace.finishedAt) ?? events.at(-1)?.at ?? null,
    }
  );
}

/** Adds the final row. If the last assistant message equals the reply, its row becomes the final row. */
function conclude(
  rows: Row[],
  closing: Closing,
  start: number | null,
  reply: string | null,
  status: TurnStatus,
) {
  const index = rows.findLastIndex((candidate) => candidate.kind === "assistant");
  const last = rows[index];
  // Change a copy: other rounds share the row.
  let row = last && { ...last };
  if (row?.body === reply) rows[index] = row;
  else {
    if (row?.body && reply !== null && previews(row.body, reply)) rows[index] = { ...row, preview: true };
    row = baseRow(closing, start);
    row.rowId = `${reply === null ? "trace-completion" : "trace-final-response"}:${closing.seq}`;
    row.tone = "ok";
    rows.push(row);
  }
  if (reply === null) {
    titled(row, "轮次完成", { kind: "completion", terminal: true });
  } else if (status === "completed") {
    const title = `助手最终消息，轮次完成（总耗时 ${duration(row.elapsedMs)}）`;
    titled(row, title, { kind: "final", terminal: true, bodyFormat: "markdown", body: reply });
  } else {
    titled(row, "助手消息", { kind: "assistant", bodyFormat: "markdown", body: reply });
  }
}

/** The browser keys its rows by id, and a provider may use one item id for several calls. */
function withUniqueIds(rows: readonly Row[], reuse: Reuse): Row[] {
  const uses = new Map<string, number>();
  return rows.map((row) => {
    const count = (uses.get(row.rowId) ?? 0) + 1;
    uses.set(row.rowId, count);
    return count > 1 ? reuse(row, [count], () => ({ ...row, rowId: `${row.rowId}#${count}` })) : row;
  });
}

function warnings(events: readonly TraceEvent[], dropped: number): Warning[] {
  let rollbacks = 0;
  let malformed = 0;
  let previous: number | null = null;
  for (const { at, noise } of events) {
    if (at !== null && previous !== null && at < previous) rollbacks += 1;
    if (noise === "malformed") malformed += 1;
    previous = at ?? previous;
  }
  const all: Warning[] = [
    { kind: "timestamp_rollback", count: rollbacks },
    { kind: "events_dropped", count: dropped },
    { kind: "malformed_events", count: malformed },
  ];
  return all.filter((warning) => warning.count > 0);
}

function titled(row: Row, title: string, changes: Partial<Row>): Row {
  row.header = `${clock(row)}  ${title}`;
  return Object.assign(row, changes);
}

function timedHeader(row: Row, verb: string, subject: string): string {
  return `${clock(row)} total=${duration(row.elapsedMs)} ${verb} ${subject}`;
}

function clock(row: Row): string {
  return row.time?.slice(-13, -5) ?? "--:--:--";
}

function two(value: number): string {
  return value < 10 ? `0${value}` : `${value}`;
}

function duration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  return `${two(Math.floor(seconds / 3600))}:${two(Math.floor(seconds / 60) % 60)}:${two(seconds % 60)}`;
}

/** Milliseconds since the start, and at least 0: when cloud-api rebuilds a trace, its start is after its events. */
function since(start: number | null, at: number | null): number {
  return start === null || at === null ? 0 : Math.max(0, at - start);
}

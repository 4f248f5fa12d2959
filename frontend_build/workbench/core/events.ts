// From a trace's raw events to the distinct ones, each marked as this turn's or another command's.
import { type Fields, fields, instant, isFields, list, number, text } from "./json.ts";
import { isRunLevel, RESULT_PREFIX, type Role, roleFinder } from "./labels.ts";
import { redact } from "./redact.ts";

export type Noise = "echo" | "output" | "usage" | "cumulative" | "other-command" | "malformed";

export type TraceEvent = {
  raw: Fields;
  seq: number;
  sourceSeq: number | null;
  commandId: string | null;
  label: string;
  role: Role;
  at: number | null;
  message: string;
  /** Why it has no row, if it has none. */
  noise: Noise | null;
};

export type Events = { events: TraceEvent[]; total: number; repeats: number; dropped: number };

export function readEvents(trace: Fields): Events {
  const raws = list(trace.events);
  const seen = new Set<string>();
  const events: TraceEvent[] = [];
  const roleOf = roleFinder();
  let seq = 0;
  for (const item of raws) {
    const raw = fields(item);
    seq = number(raw.seq) ?? seq + 1;
    const key = identity(raw, seq);
    if (seen.has(key)) continue;
    seen.add(key);
    events.push(readEvent(raw, seq, roleOf));
  }
  const missingHead = Math.max(0, (events[0]?.seq ?? 1) - 1);
  markOtherCommands(events, text(fields(trace.agentRun).commandId), missingHead > 0);
  const dropped = Math.max(missingHead, (number(trace.eventCount) ?? 0) - raws.length);
  return { events, total: raws.length, repeats: raws.length - events.length, dropped };
}

function identity(raw: Fields, seq: number): string {
  if (typeof raw.sourceSeq === "number") return `${raw.sourceSeq} ${text(raw.runId)}`;
  const label = text(raw.label);
  // A command has one result, however often it is announced.
  if (label?.startsWith(RESULT_PREFIX)) return `${label} ${text(raw.commandId)}`;
  // cloud-api's own events have no sourceSeq; a repeat of one says the same at the same time.
  const when = text(raw.createdAt) ?? seq;
  return JSON.stringify([when, label, text(raw.commandId), text(raw.itemId), text(raw.message)]);
}

function readEvent(raw: Fields, seq: number, roleOf: ReturnType<typeof roleFinder>): TraceEvent {
  const named = text(raw.label) ?? text(raw.type);
  const label = named ?? "unknown";
  const message = redact(text(raw.message) ?? "");
  const role = roleOf(raw.type, label);
  let noise: Noise | null = null;
  if (role === "echo" || role === "output" || role === "usage") noise = role;
  else if (role === "assistant" && message === "") noise = "echo";
  else if (named === null && message === "") noise = "malformed";
  const sourceSeq = number(raw.sourceSeq);
  const commandId = text(raw.commandId);
  return { raw, seq, sourceSeq, commandId, label, role, at: instant(raw.createdAt), message, noise };
}

function markOtherCommands(events: TraceEvent[], declared: string | null, headIsGone: boolean): void {
  const own = ownCommands(events, declared);
  if (own.size === 0) return;
  for (const event of events) {
    if (event.role === "steer" && event.commandId) own.add(event.commandId);
  }
  if (headIsGone && !events.some((event) => event.role === "request")) adoptLaterCommands(events, own);
  for (const event of events) {
    if (event.commandId && !own.has(event.commandId) && !isRunLevel(event.label))
      event.noise = "other-command";
  }
}

/** The commands that cloud-api made for this turn. */
function ownCommands(events: readonly TraceEvent[], declared: string | null): Set<string> {
  const own = new Set<string>();
  let finished: string | null = null;
  for (const { role, label, commandId } of events) {
    if (role === "request") own.clear();
    else if (commandId && label === "agentrun:command:created") own.add(commandId);
    else if (commandId && label.startsWith(RESULT_PREFIX)) finished = commandId;
  }
  const known = declared ?? (own.size === 0 ? finished : null);
  return known ? own.add(known) : own;
}

/** The event that named a steer may have been dropped, so a command that began after ours counts as one. */
function adoptLaterCommands(events: readonly TraceEvent[], own: Set<string>): void {
  const began = new Map<string, number>();
  for (const { commandId, sourceSeq } of events) {
    if (commandId && sourceSeq !== null)
      began.set(commandId, Math.min(sourceSeq, began.get(commandId) ?? sourceSeq));
  }
  let ours = Number.POSITIVE_INFINITY;
  for (const commandId of own) ours = Math.min(ours, began.get(commandId) ?? ours);
  for (const [commandId, sourceSeq] of began) if (sourceSeq > ours) own.add(commandId);
}

export function finalText(holder: unknown): string | null {
  const final = fields(holder).finalResponse;
  const reply = text(isFields(final) ? final.text : final);
  return reply === null ? null : redact(reply);
}

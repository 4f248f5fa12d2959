// Parses a trace's raw events: removes duplicates, restores their order, and marks those that belong to
// another command.
import { type Fields, fields, instant, isFields, list, number, sameJson, text } from "./json.ts";
import { isRunLevel, RESULT_PREFIX, type Role, roleFinder } from "./labels.ts";
import { redact } from "./redact.ts";

export type Noise = "echo" | "output" | "usage" | "cumulative" | "other-command" | "malformed";

export type TraceEvent = {
  raw: Fields;
  seq: number;
  sourceSeq: number | null;
  runId: unknown;
  commandId: string | null;
  label: string;
  role: Role;
  at: number | null;
  message: string;
  /** Why the event gets no row; null if it is not hidden. */
  noise: Noise | null;
  /** The fields that depend on other events, as they were read. Each round starts from these. */
  asRead: Readonly<Pick<TraceEvent, "role" | "noise" | "message">>;
  /** Set by tools.ts when it first meets the event: its call's id, and whether it ends that call. */
  step: { id: string; ended: boolean } | null;
};

/** What is kept of a raw event from one round to the next. A repeat is never read, so it has no `event`. */
type Slot = { raw: Fields; seq: number; key: string; event: TraceEvent | null };

export type Events = { events: TraceEvent[]; total: number; repeats: number; dropped: number };

/** cloud-api drops a trace's oldest events past this many. */
export const KEPT_EVENTS = 6000;

/**
 * Returns a function that reads one trace, round after round. An event that the last round had is not read
 * again, and is the same object.
 */
export function eventReader(): (trace: Fields) => Events {
  const roleOf = roleFinder();
  let slots: readonly Slot[] = [];
  return (trace) => {
    slots = matchSlots(slots, list(trace.events));
    const seen = new Set<string>();
    const events: TraceEvent[] = [];
    for (const slot of slots) {
      if (seen.has(slot.key)) continue;
      seen.add(slot.key);
      slot.event ??= readEvent(slot.raw, slot.seq, roleOf);
      const { event } = slot;
      ({ role: event.role, noise: event.noise, message: event.message } = event.asRead);
      events.push(event);
    }
    return arrange(trace, events, slots.length);
  };
}

/** Walks both lists in step, as `seq` rises. An event keeps its slot only if its content is unchanged. */
function matchSlots(before: readonly Slot[], raws: readonly unknown[]): Slot[] {
  let next = 0;
  let seq = 0;
  return raws.map((item) => {
    let slot = before[next];
    const raw = fields(item);
    seq = number(raw.seq) ?? seq + 1;
    while (slot && slot.seq < seq) slot = before[++next];
    if (slot?.seq !== seq || !sameJson(slot.raw, raw))
      return { raw, seq, key: identity(raw, seq), event: null };
    next += 1;
    // The next round usually has this very object, which is quick to compare.
    slot.raw = raw;
    return slot;
  });
}

function arrange(trace: Fields, events: readonly TraceEvent[], total: number): Events {
  const [first] = events;
  const startDropped = first !== undefined && first.seq > 1 && !["request", "prompt"].includes(first.role);
  // A high first `seq` alone does not prove that events were dropped: a later cloud-api numbers the events of
  // all turns together.
  const uncounted = Math.max(0, (number(trace.eventCount) ?? 0) - total);
  const dropped = startDropped ? uncounted || (total >= KEPT_EVENTS ? first.seq - 1 : 0) : 0;
  const ordered = inRunOrder(events, startDropped);
  markOtherCommands(ordered, text(fields(trace.agentRun).commandId), startDropped);
  return { events: ordered, total, repeats: total - events.length, dropped };
}

/**
 * Sorts a run's events by `sourceSeq`, because a trace that has dropped events can begin in the middle of a
 * run and then repeat the run from its start. cloud-api's own events have no `sourceSeq`; each stays after
 * all the events that were relayed before it.
 */
function inRunOrder(events: readonly TraceEvent[], startDropped: boolean): TraceEvent[] {
  const runs = new Map<unknown, number>();
  const cutAt = startDropped ? events.find((event) => event.sourceSeq !== null)?.sourceSeq : null;
  let furthest = { run: 0, at: (cutAt ?? Number.NEGATIVE_INFINITY) - 0.5 };
  const placed = events.map((event) => {
    // A repeat of the request event, whose original was dropped, goes first.
    if (startDropped && event.role === "request") return { event, run: -1, at: 0 };
    if (event.sourceSeq === null) return { event, run: furthest.run, at: furthest.at };
    const run = runs.get(event.runId) ?? runs.size;
    if (run === runs.size) runs.set(event.runId, run);
    const place = { event, run, at: event.sourceSeq };
    if ((run - furthest.run || place.at - furthest.at) > 0) furthest = place;
    return place;
  });
  return placed.sort((a, b) => a.run - b.run || a.at - b.at || 0).map(({ event }) => event);
}

function identity(raw: Fields, seq: number): string {
  if (typeof raw.sourceSeq === "number") return `${raw.sourceSeq} ${text(raw.runId)}`;
  const label = text(raw.label);
  // A command has one result, however often it is announced.
  if (label?.startsWith(RESULT_PREFIX)) return `${label} ${text(raw.commandId)}`;
  // cloud-api's own events have no sourceSeq, so a duplicate is recognised by its content and time.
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
  else if ((role === "assistant" || role === "prompt") && message === "") noise = "echo";
  else if (named === null && message === "") noise = "malformed";
  return {
    raw,
    seq,
    sourceSeq: number(raw.sourceSeq),
    runId: raw.runId,
    commandId: text(raw.commandId),
    label,
    role,
    at: instant(raw.createdAt),
    message,
    noise,
    asRead: { role, noise, message },
    step: null,
  };
}

function markOtherCommands(events: TraceEvent[], declared: string | null, startDropped: boolean): void {
  const own = ownCommands(events, declared);
  const isOwn = ({ commandId }: TraceEvent) => own.size === 0 || commandId === null || own.has(commandId);
  const prompts = events.filter(({ role }) => role === "prompt");
  const ownPrompt = prompts.findIndex(isOwn);
  for (const later of ownPrompt < 0 ? [] : prompts.slice(ownPrompt + 1)) later.role = "steer";
  if (own.size === 0) return;
  for (const event of events) {
    if (event.role === "steer" && event.commandId) own.add(event.commandId);
  }
  if (startDropped && !events.some((event) => event.role === "request")) adoptLaterCommands(events, own);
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

/**
 * The event that marked a command as a steer may have been dropped, so treat each command that began after
 * this turn's command as a steer.
 */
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

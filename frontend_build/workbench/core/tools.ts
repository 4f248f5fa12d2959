// Pairs a tool call's start and end events. The call is shown as one row, at the position of its latest
// event.
import type { TraceEvent } from "./events.ts";
import { number, text } from "./json.ts";
import { redact } from "./redact.ts";

export type Tool = {
  name: string;
  /** "interrupted": the turn ended while the tool was running. */
  state: "running" | "ok" | "failed" | "interrupted";
  command: string;
  output: string;
  exitCode: number | null;
  durationMs: number | null;
  /** When the call began, in milliseconds from the start of the turn. */
  startedMs: number;
};

export type Call = { id: string; first: TraceEvent; last: TraceEvent; ended: boolean };

const END_STATUSES = new Set<unknown>(["completed", "failed", "declined", "canceled", "cancelled"]);

/** Maps each call's latest event to the call. */
export function pairCalls(events: readonly TraceEvent[]): Map<TraceEvent, Call> {
  const latest = new Map<string, Call>();
  const calls: Call[] = [];
  for (const event of events) {
    if (event.role !== "tool" || event.noise !== null) continue;
    event.step ??= stepOf(event);
    const { id, ended } = event.step;
    const call = latest.get(id);
    if (call && !call.ended) {
      call.last = event;
      call.ended = ended;
    } else {
      const fresh = { id, first: event, last: event, ended };
      latest.set(id, fresh);
      calls.push(fresh);
    }
  }
  return new Map(calls.map((call) => [call.last, call]));
}

function stepOf({ raw, seq, label }: TraceEvent) {
  const ended =
    END_STATUSES.has(raw.status) || /:(completed|failed)$/.test(label) || number(raw.exitCode) !== null;
  return { id: text(raw.itemId) ?? String(seq), ended };
}

export function describeCall(call: Call, startedMs: number, turnEnded: boolean): Tool {
  const { first, last } = call;
  const name =
    text(last.raw.toolName) ?? /^(?:item\/|agentrun:tool:)([^:/]+)/.exec(last.label)?.[1] ?? last.label;
  const exitCode = number(last.raw.exitCode);
  const measured =
    first !== last && first.at !== null && last.at !== null ? Math.max(0, last.at - first.at) : null;
  let state: Tool["state"] = turnEnded ? "interrupted" : "running";
  if (call.ended) state = succeeded(last, exitCode) ? "ok" : "failed";
  return {
    name,
    state,
    command: redact(unwrapShell(text(last.raw.command) ?? text(first.raw.command) ?? "")),
    output: outputOf(last, name),
    exitCode,
    // Runners report 0 when they did not time the call.
    durationMs: call.ended ? number(last.raw.durationMs) || (measured ?? number(last.raw.durationMs)) : null,
    startedMs,
  };
}

function succeeded({ raw, label }: TraceEvent, exitCode: number | null): boolean {
  const refused = raw.status !== "completed" && END_STATUSES.has(raw.status);
  return !exitCode && !refused && !label.endsWith(":failed");
}

function outputOf({ raw, message }: TraceEvent, name: string): string {
  const stdout = text(raw.stdoutSummary) ?? text(raw.outputSummary) ?? message;
  // Where there is no output, cloud-api fills in the tool's name, its status and the command.
  const filler =
    stdout.startsWith(name) && /^ (inProgress|started|completed|failed)(:|$)/.test(stdout.slice(name.length));
  const stderr = text(raw.stderrSummary);
  const output = filler || (message === stdout && message === raw.command) ? "" : stdout;
  return redact(stderr && output ? `${output}\n${stderr}` : (stderr ?? output));
}

export function toolBody({ command, output, exitCode }: Tool): string {
  const lines = command ? [command] : [];
  if (output) lines.push("stdout:", output);
  if (exitCode !== null) lines.push(`exitCode=${exitCode}`);
  return lines.join("\n");
}

const SHELL = /^(?:(?:\/usr)?\/bin\/)?(?:ba|z|da)?sh -l?c /;
// The closing quote is optional, since long commands are truncated.
const WORD_PIECE = /'([^']*)'?|"([^"\\]*(?:\\.[^"\\]*)*)"?|\\(.)|([^\s'"\\]+)/sy;

/** The script inside `sh -lc WORD`, with the word's quoting undone. Anything else is left as it is. */
export function unwrapShell(command: string): string {
  const wrapper = SHELL.exec(command);
  if (!wrapper) return command;
  const word = command.slice(wrapper[0].length).trim();
  let script = "";
  WORD_PIECE.lastIndex = 0;
  while (WORD_PIECE.lastIndex < word.length) {
    const piece = WORD_PIECE.exec(word);
    if (!piece) return command;
    script += piece[1] ?? piece[2]?.replace(/\\([$`"\\])/g, "$1") ?? piece[3] ?? piece[4];
  }
  return script;
}

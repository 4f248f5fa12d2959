// Hides cumulative messages: assistant events that repeat the turn's earlier messages, concatenated.
//
// cloud-api collapses white space and truncates (clips) long messages, so texts are compared without white
// space or a trailing ellipsis. Each step of a comparison consumes text, so the pass takes linear time.
import type { TraceEvent } from "./events.ts";

/** Only a message that begins like the first one is compared in full. */
const HEAD_CHARS = 48;
/**
 * In a shorter message, a trailing "..." is taken as the agent's own punctuation, not as truncation, and a
 * repeat may be intentional.
 */
const CLIPPED_CHARS = 80;
/** A match of at least this many characters is taken not to be a coincidence. */
const DISTINCTIVE_CHARS = 24;

const ELLIPSIS = /(\.\.\.|…)$/;

type Part = { event: TraceEvent; source: string; clipped: boolean; stripped?: string };

export function hideCumulative(events: readonly TraceEvent[], reply: string | null, capped: boolean): void {
  const messages = events.filter((event) => event.role === "assistant" && event.noise === null);
  const parts: Part[] = [];
  const strippedReply = stripWhitespace(reply ?? "");
  const opening = head(messages[0]?.message ?? "");
  for (const event of messages) {
    const part = toPart(event, event.message);
    const start = head(event.message);
    const alike = start.startsWith(opening) || opening.startsWith(start);
    // If the trace has dropped its oldest events, a cumulative message starts with text from dropped
    // messages.
    const lost = capped && !alike ? beforeKept(part, parts) : 0;
    const rest = lost > 0 ? toPart(event, after(part.source, lost)) : part;
    const known = alike || lost > 0 ? restated(rest, parts, strippedReply) : null;
    if (known === null) {
      parts.push(part);
    } else {
      event.noise = "cumulative";
      if (known < stripped(rest).length) keepEnding(rest, known, parts, strippedReply);
    }
  }
}

/**
 * The offset, within `message`, of the first two messages that the trace still has; 0 if it does not contain
 * them.
 */
function beforeKept(message: Part, parts: readonly Part[]): number {
  const kept = parts.slice(0, 2).map(stripped).join("");
  return parts.length > 1 && kept.length >= DISTINCTIVE_CHARS
    ? Math.max(0, stripped(message).indexOf(kept))
    : 0;
}

/** Whether a message is the reply itself, with its white space collapsed or its end clipped. */
export function previews(message: string, reply: string): boolean {
  const [short, whole] = [stripWhitespace(message), stripWhitespace(reply)];
  const stem = short.replace(ELLIPSIS, "");
  return short === whole || (stem !== short && stem.length >= DISTINCTIVE_CHARS && whole.startsWith(stem));
}

/** How many characters of a cumulative message repeat earlier text; null if the message is not cumulative. */
function restated(message: Part, parts: readonly Part[], reply: string): number | null {
  const whole = stripped(message);
  let count = 0;
  let offset = 0;
  for (const part of parts) {
    const next = stripped(part);
    if (next === "" || !whole.startsWith(next, offset)) break;
    count += 1;
    offset += next.length;
    if (part.clipped) return count === parts.length ? offset : whole.length;
  }
  const rest = whole.slice(offset);
  const next = parts[count];
  if (next === undefined) return count > 1 || (count === 1 && reply.startsWith(rest)) ? offset : null;
  if (count === 0 || (count === 1 && rest === "")) {
    return message.clipped && stripped(next).startsWith(rest) ? whole.length : null;
  }
  return stripped(next).startsWith(rest) || (count > 1 && offset >= DISTINCTIVE_CHARS) ? whole.length : null;
}

/**
 * Appends the new text at the end of a cumulative message to the last visible message, unless it begins the
 * reply.
 */
function keepEnding(message: Part, known: number, parts: Part[], reply: string): void {
  const last = parts.at(-1);
  const ending = toPart(message.event, after(message.source, known));
  if (last === undefined || reply.startsWith(stripped(ending))) return;
  const { event } = last;
  event.message = last.clipped
    ? event.message.replace(ELLIPSIS, "") + ending.source
    : `${event.message}\n\n${ending.source.trimStart()}`;
  last.clipped = false;
  parts.push({ ...ending, event });
}

function toPart(event: TraceEvent, source: string): Part {
  const ellipsis = source.endsWith("...") || source.endsWith("…");
  const clipped = event.raw.outputTruncated === true || (ellipsis && source.length >= CLIPPED_CHARS);
  return { event, source, clipped };
}

function stripped(part: Part): string {
  part.stripped ??= part.clipped
    ? stripWhitespace(part.source).replace(ELLIPSIS, "")
    : stripWhitespace(part.source);
  return part.stripped;
}

function stripWhitespace(value: string): string {
  // Several times quicker than a regular expression in the embedded engine.
  return value.replaceAll(" ", "").replaceAll("\n", "").replaceAll("\r", "").replaceAll("\t", "");
}

function head(value: string): string {
  return stripWhitespace(value.slice(0, HEAD_CHARS));
}

/** What follows the first `count` characters that are not white space. */
function after(value: string, count: number): string {
  let left = count;
  for (const word of value.matchAll(/[^ \n\r\t]+/g)) {
    if (word[0].length >= left) return value.slice(word.index + left);
    left -= word[0].length;
  }
  return "";
}

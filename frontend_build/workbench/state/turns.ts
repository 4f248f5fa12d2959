/** A conversation's flat list of messages, grouped into the turns that a reader sees. */

import type { Message } from "../api/shapes.ts";
import { hasEnded, turnStatus } from "../core/wire.ts";

export type Turn = Readonly<{
  type: "turn";
  key: string;
  traceId: string | null;
  /** The prompt, then each steer. */
  said: Message[];
  reply: Message | undefined;
}>;
export type Entry = Turn | Readonly<{ type: "note"; key: string; message: Message }>;

/** Begins the id of a saved failure, for a cloud-api that keeps no `kind`. */
export const NOTE_PREFIX = "msg_failure_";

/** `activeTraceId` gets a turn even if cloud-api lists no message of it. */
export function groupTurns(messages: readonly Message[], activeTraceId: string | null): Entry[] {
  const entries = new Map<string, Entry>();
  const turn = (key: string, traceId: string | null): Turn => {
    const known = entries.get(key);
    return known?.type === "turn" ? known : { type: "turn", key, traceId, said: [], reply: undefined };
  };
  for (const message of messages) {
    if (message.kind === "client-failure" || message.id.startsWith(NOTE_PREFIX)) {
      entries.set(message.id, { type: "note", key: message.id, message });
      continue;
    }
    const found = turn(message.traceId ?? message.id, message.traceId);
    if (message.fromUser) found.said.push(message);
    entries.set(found.key, message.fromUser ? found : { ...found, reply: message });
  }
  if (activeTraceId) entries.set(activeTraceId, turn(activeTraceId, activeTraceId));
  return [...entries.values()].filter(
    (entry) => entry.type === "turn" || !isOutdated(entry.message, entries),
  );
}

export const hasEndedReply = (entry: Entry | undefined) =>
  entry?.type === "turn" && hasEnded(turnStatus(entry.reply?.status));

/** A note cannot be deleted, so it is left out once its message has arrived after all, or its turn has ended. */
function isOutdated(note: Message, entries: ReadonlyMap<string, Entry>): boolean {
  const turn = entries.get(note.traceId ?? "");
  if (turn?.type !== "turn" || !note.id.startsWith(NOTE_PREFIX)) return false;
  const about = note.id.slice(NOTE_PREFIX.length);
  if (about === `${note.title}_${turn.key}`) return hasEndedReply(turn);
  return about === turn.key || turn.said.some(({ id, text }) => id === about || text === note.text);
}

/**
 * Groups a conversation's messages into turns. A turn has a trace id, a prompt, steers and a reply.
 * cloud-api's own messages take priority; a copy saved by a client is used only where they are missing.
 */

import { COPY_PREFIX, type Message, WRITERS } from "../api/shapes.ts";
import { hasEnded, turnStatus } from "../core/wire.ts";
import { isNewId } from "./platform.ts";

export type Turn = Readonly<{
  type: "turn";
  key: string;
  traceId: string | null;
  /** Absent if another client started the turn and its prompt was not stored. */
  prompt?: Message;
  steers: readonly Message[];
  reply?: Message;
}>;
export type Entry = Turn | Readonly<{ type: "note"; key: string; message: Message }>;

/** The id prefix of a note (a saved failure). It identifies notes even if cloud-api does not keep `kind`. */
export const NOTE_PREFIX = "msg_failure_";

export const isNote = ({ id, kind }: Message) =>
  id.startsWith(NOTE_PREFIX) || (kind === "client-failure" && !id.startsWith(COPY_PREFIX));
export const sameText = (message: Message, text: string) => message.text.trim() === text.trim();
export const isEnded = (reply: Message | undefined) => hasEnded(turnStatus(reply?.status));
export const isCopiedSteer = ({ id, traceId }: Message) =>
  id.startsWith(COPY_PREFIX) && id !== COPY_PREFIX + traceId;

/** Returns a function that looks up the messages that one writer stored for one turn. Notes are left out. */
export function writtenBy(messages: readonly Message[]) {
  const byTurn = new Map<string, Message[]>();
  for (const message of messages.filter((one) => !isNote(one))) {
    const key = `${message.writer} ${message.traceId}`;
    byTurn.set(key, [...(byTurn.get(key) ?? []), message]);
  }
  return (writer: Message["writer"], traceId: string | null): readonly Message[] =>
    byTurn.get(`${writer} ${traceId}`) ?? [];
}

/** Whether `others`, another writer's messages for the same turn, include an equivalent of `message`. */
export function isDuplicatedIn(others: readonly Message[], message: Message): boolean {
  if (!message.fromUser) return others.some((one) => !isEnded(message) || (!one.fromUser && isEnded(one)));
  const userMessages = others.filter((one) => one.fromUser);
  if (message.writer !== "workbench") return userMessages.some((one) => sameText(one, message.text));
  if (!isCopiedSteer(message)) return userMessages.length > 0;
  return userMessages
    .slice(1)
    .some((one) =>
      isNewId("trc", one.id) ? COPY_PREFIX + one.id === message.id : sameText(one, message.text),
    );
}

export const isRedundant = (message: Message, written: ReturnType<typeof writtenBy>) =>
  WRITERS.slice(0, WRITERS.indexOf(message.writer)).some((writer) =>
    isDuplicatedIn(written(writer, message.traceId), message),
  );

/** `activeTraceId` gets a turn even if no message refers to it. */
export function groupTurns(messages: readonly Message[], activeTraceId: string | null): Entry[] {
  const entries = new Map<string, Entry>();
  const written = writtenBy(messages);
  const turn = (key: string, traceId: string | null): Turn => {
    const known = entries.get(key);
    return known?.type === "turn" ? known : { type: "turn", key, traceId, steers: [] };
  };
  for (const message of messages) {
    if (isNote(message)) entries.set(message.id, { type: "note", key: message.id, message });
    else if (!isRedundant(message, written)) {
      const found = turn(message.traceId ?? message.id, message.traceId);
      entries.set(found.key, { ...found, ...partOf(found, message) });
    }
  }
  if (activeTraceId) entries.set(activeTraceId, turn(activeTraceId, activeTraceId));
  return [...entries.values()].filter(
    (entry) => entry.type === "turn" || !isOutdated(entry.message, entries),
  );
}

function partOf({ prompt, steers, reply }: Turn, message: Message): Partial<Turn> {
  if (!message.fromUser) return isEnded(reply) && !isEnded(message) ? {} : { reply: message };
  return prompt || isCopiedSteer(message) ? { steers: [...steers, message] } : { prompt: message };
}

export const hasEndedReply = (entry: Entry | undefined) => entry?.type === "turn" && isEnded(entry.reply);

/**
 * A saved note cannot be deleted, so it is hidden once its message has arrived after all, or its turn has
 * ended.
 */
function isOutdated(note: Message, entries: ReadonlyMap<string, Entry>): boolean {
  const turn = entries.get(note.traceId ?? "");
  if (turn?.type !== "turn" || !note.id.startsWith(NOTE_PREFIX)) return false;
  const about = note.id.slice(NOTE_PREFIX.length);
  if (about === `${note.title}_${turn.key}`) return hasEndedReply(turn);
  const userMessages = [turn.prompt, ...turn.steers];
  return about === turn.key || userMessages.some((one) => one?.id.endsWith(about) || one?.text === note.text);
}

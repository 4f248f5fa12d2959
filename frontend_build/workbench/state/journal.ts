/**
 * What this browser knows of a conversation and cloud-api may not store: prompts, steers, replies, the turns that
 * it has seen, and failures that only it saw. Each message is kept here first, and shown from here.
 *
 *     new -> due -> sent -> kept
 *
 * A later read that lacks a `new` message makes it `due`, and it is saved. It is `kept` when that is refused, or
 * when a later read still lacks it. It leaves when cloud-api has one of its own that says the same.
 */

import { signal } from "@preact/signals";
import { COPY_PREFIX, type Conversation, interleave, type Message, readMessage } from "../api/shapes.ts";
import type { Failure, Outcome } from "../core/index.ts";
import { type Fields, fields, text } from "../core/json.ts";
import type { Link } from "./link.ts";
import type { Outgoing } from "./outboxStorage.ts";
import type { Shelf } from "./shelf.ts";
import { isNote, isRedundant, NOTE_PREFIX, originals } from "./turns.ts";
import type { WorkspaceState } from "./workspace.ts";
import { wasRefused } from "./writes.ts";

export type Journal = ReturnType<typeof openJournal>;
type Stage = "new" | "due" | "sent" | "kept";
/** `raw` is the message as it is stored, here and by cloud-api. */
type Item = Readonly<{ stage: Stage; raw: Fields; message: Message }>;
type Note = Readonly<{ sessionId: string; traceId: string; text: string; failure: Failure }>;

const MAX_NOTE_CHARS = 2000;
/** A longer reply is read from its trace each time. */
const MAX_REPLY_CHARS = 200_000;
/** The browser's 5 million are shared with drafts and the outbox, which must never be crowded out. */
const MAX_CHARS = 1_500_000;

const replyId = (traceId: string) => `${COPY_PREFIX}reply_${traceId}`;
const problem = ({ code, message }: Failure) => ({ code, message });

export function openJournal({ cloud, serverNow }: Link, shelf: Shelf, workspace: WorkspaceState) {
  const items = signal(load());
  let saving = false;
  let closed = false;

  /** Oldest first. What is over the limit is dropped, from the oldest. */
  function load(): Item[] {
    const all = shelf.all("journal").map((value) => {
      const { stage, message } = fields(value);
      return {
        stage: stage as Stage,
        raw: fields(message),
        message: { ...readMessage(message, 0), copy: true },
      };
    });
    let room = MAX_CHARS;
    all.sort((a, b) => (b.message.createdAt ?? 0) - (a.message.createdAt ?? 0));
    return all
      .filter(({ raw, message }) => {
        room -= JSON.stringify(raw).length;
        if (room < 0) shelf.remove(`journal/${message.id}`);
        return room >= 0;
      })
      .reverse();
  }

  function reload(): void {
    items.value = load();
  }

  const put = (stage: Stage, message: Fields) => shelf.set(`journal/${message.id}`, { stage, message });
  const stored = (id: string) => fields(shelf.get(`journal/${id}`));
  const itemsOf = (sessionId: string | null) =>
    items.value.filter(({ message }) => message.sessionId === sessionId);

  function messagesOf(sessionId: string | null): Message[] {
    const own = itemsOf(sessionId).map(({ message }) => message);
    return interleave(workspace.conversationOf(sessionId)?.messages ?? [], own);
  }

  function add(stage: Stage, message: Fields & { id: string; sessionId: string }): void {
    // After all that is there, whatever this machine's clock says.
    const time = messagesOf(message.sessionId).reduce(
      (last, one) => Math.max(last, (one.createdAt ?? 0) + 1),
      serverNow(),
    );
    const createdAt = fields(stored(message.id).message).createdAt ?? new Date(time).toISOString();
    put(stage, { role: "agent", kind: "client", text: "", ...message, createdAt });
    reload();
  }

  function addNote(id: string, { sessionId, traceId, text, failure }: Note): void {
    if (failure.category === "unauthenticated" || messagesOf(sessionId).some((one) => one.id === id)) return;
    const clipped = Array.from(text).slice(0, MAX_NOTE_CHARS).join("");
    // The title holds the category, so that every reader can word the failure in their own language.
    const about = {
      kind: "client-failure",
      status: "failed",
      title: failure.category,
      error: problem(failure),
    };
    add("due", { id, sessionId, traceId, text: clipped, ...about });
  }

  function compare({ sessionId, session, messages }: Conversation, before: ReadonlyMap<string, Stage>): void {
    const writtenFor = originals(messages);
    const held = new Map(messages.map((message) => [message.id, message]));
    let changed = false;
    for (const { stage, raw, message } of itemsOf(sessionId)) {
      const twin = held.get(message.id);
      const lacking = !twin && before.get(message.id) === stage && text(message.text);
      if (isNote(message) ? twin && !twin.copy : isRedundant(message, writtenFor(message.traceId)))
        shelf.remove(`journal/${message.id}`);
      else if (lacking && (stage === "new" || stage === "sent")) put(stage === "new" ? "due" : "kept", raw);
      else continue;
      changed = true;
    }
    if (changed) reload();
    // cloud-api names only the last turn, so each is noted before the next takes its place.
    for (const traceId of [session.lastTraceId, session.activeTraceId].map(text)) {
      const known = messagesOf(sessionId).some((one) => one.traceId === traceId && !isNote(one));
      if (traceId && !known) add("new", { id: replyId(traceId), sessionId, traceId });
    }
  }

  async function save(): Promise<void> {
    if (saving) return;
    saving = true;
    for (const { raw, message } of items.peek().filter(({ stage }) => stage === "due")) {
      if (closed || stored(message.id).stage !== "due") continue;
      const answer = await cloud.saveMessage(message.sessionId ?? "", raw);
      if (!answer.ok && (!wasRefused(answer.failure) || [401, 429].includes(answer.failure.httpStatus ?? 0)))
        break;
      if (stored(message.id).stage === "due") put(answer.ok ? "sent" : "kept", raw);
      reload();
      if (answer.ok) workspace.changed();
    }
    saving = false;
  }

  // Where earlier releases keep the failures that they have yet to save.
  for (const note of shelf.all("notes").map(fields)) {
    if (note.failure) addNote(String(note.id), note as Note);
    shelf.remove(`notes/${note.id}`);
  }
  workspace.observeConversations(() => {
    const before = new Map(items.peek().map(({ stage, message }) => [message.id, stage]));
    return (conversation) => compare(conversation, before);
  });
  // A read has just worked, and has shown whose cookie this is.
  workspace.observe(() => () => void Promise.resolve().then(save));
  const stopWatching = shelf.watch("journal", reload);

  return {
    /** What cloud-api holds of a session's conversation, with what this browser does. */
    messagesOf,

    /** Part of the conversation is in this browser and nowhere else. */
    isOnlyHere(sessionId: string | null): boolean {
      const held = new Set(workspace.conversationOf(sessionId)?.messages.map(({ id }) => id));
      return itemsOf(sessionId).some(({ stage, message }) => stage === "kept" && !held.has(message.id));
    },

    /** A message gets a note once it is refused or missing. An unknown outcome alone is no failure. */
    track({ id, intent: { sessionId, traceId, text }, state, missing, failure }: Outgoing): void {
      if (state === "confirmed") {
        shelf.remove(`journal/${NOTE_PREFIX}${id}`);
        add("new", { id: COPY_PREFIX + id, sessionId, traceId, text, role: "user", status: "sent" });
      } else if (failure && (missing || state === "refused"))
        addNote(NOTE_PREFIX + id, { sessionId, traceId, text, failure });
    },

    ended(sessionId: string, traceId: string, { status, reply, failure }: Outcome): void {
      const error = status === "failed" && failure ? problem(failure) : undefined;
      const said = error?.message ?? reply ?? "";
      const text = said.length > MAX_REPLY_CHARS ? "" : said;
      add("new", { id: replyId(traceId), sessionId, traceId, status, text, error });
    },

    lostTrace: (sessionId: string, traceId: string, failure: Failure) =>
      addNote(`${NOTE_PREFIX}${failure.category}_${traceId}`, {
        sessionId,
        traceId,
        text: failure.message,
        failure,
      }),

    close(): void {
      closed = true;
      stopWatching();
    },
  };
}

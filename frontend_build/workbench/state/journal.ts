/**
 * What this browser knows of a conversation and cloud-api may not store: prompts, steers, replies, the turns that
 * it has seen, and failures that only it saw. Each message is kept here first, and shown from here.
 *
 *     new -> due -> sent -> kept
 *
 * A later read that lacks a `new` message makes it `due`, and it is saved. It is `kept` when that is refused, or
 * when a later read still lacks it. It leaves when cloud-api has one of its own that says the same.
 */

import { batch, signal } from "@preact/signals";
import { COPY_PREFIX, type Conversation, interleave, type Message, readMessage } from "../api/shapes.ts";
import type { Failure, Outcome } from "../core/index.ts";
import { type Fields, fields, text } from "../core/json.ts";
import type { ApiClient } from "./apiClient.ts";
import { ID_CONFLICT } from "./outbox.ts";
import type { Outgoing } from "./outboxStorage.ts";
import type { Platform } from "./platform.ts";
import {
  isCopiedSteer,
  isDuplicatedIn,
  isEnded,
  isNote,
  isRedundant,
  NOTE_PREFIX,
  writtenBy,
} from "./turns.ts";
import type { UserStorage } from "./userStorage.ts";
import type { WorkspaceState } from "./workspace.ts";
import { wasRefused } from "./writes.ts";

type Stage = "new" | "due" | "sent" | "kept";
/** `raw` is the message as it is stored, here and by cloud-api. */
type Item = Readonly<{ stage: Stage; raw: Fields; message: Message }>;
type Note = Readonly<{ sessionId: string; traceId: string; text: string; failure: Failure }>;

const MAX_NOTE_CHARS = 2000;
/** A longer reply is read from its trace each time. */
const MAX_REPLY_CHARS = 200_000;
/** The browser's 5 million are shared with drafts and the outbox, which must never be crowded out. */
const MAX_CHARS = 1_500_000;

const NEXT: Partial<Record<Stage, Stage>> = { new: "due", sent: "kept" };
/** After a server's fault. It doubles for each message. */
const RETRY_MS = 2000;

const replyId = (traceId: string) => `${COPY_PREFIX}reply_${traceId}`;
const problem = ({ code, message }: Failure) => ({ code, message });

export function openJournal(
  { uptime }: Platform,
  { cloud, serverNow }: ApiClient,
  userStorage: UserStorage,
  workspace: WorkspaceState,
) {
  const items = signal(load());
  /** The messages that a server's fault has kept from being saved: how often, and when to try next. */
  const faults = signal<ReadonlyMap<string, { count: number; retryAt: number }>>(new Map());
  let saving = false;
  let closed = false;

  /** Oldest first. What is over the limit is dropped, from the oldest. */
  function load(): Item[] {
    const all = userStorage.all("journal").map((value) => {
      const { stage, message } = fields(value);
      return {
        stage: stage as Stage,
        raw: fields(message),
        message: readMessage(message, 0, "workbench"),
      };
    });
    let remainingChars = MAX_CHARS;
    all.sort((a, b) => (b.message.createdAt ?? 0) - (a.message.createdAt ?? 0));
    return all
      .filter(({ raw, message }) => {
        remainingChars -= JSON.stringify(raw).length;
        if (remainingChars < 0) userStorage.remove(`journal/${message.id}`);
        return remainingChars >= 0;
      })
      .reverse();
  }

  function reload(): void {
    items.value = load();
  }

  const put = (stage: Stage, message: Fields) => userStorage.set(`journal/${message.id}`, { stage, message });
  const stored = (id: string) => fields(userStorage.get(`journal/${id}`));
  const itemsOf = (sessionId: string | null) =>
    items.value.filter(({ message }) => message.sessionId === sessionId);

  function messagesOf(sessionId: string | null): Message[] {
    const own = items.value
      .map(({ message }) => message)
      // After an eviction, the conversation goes on in a session whose id extends the old one's.
      .filter((one) => one.sessionId === sessionId || sessionId?.startsWith(`${one.sessionId}-reset-`));
    // cloud-api need not give a saved reply back with its status.
    const replies = new Map(own.filter(isEnded).map((reply) => [reply.id, reply]));
    const held = workspace.conversationOf(sessionId)?.messages ?? [];
    return interleave(held, own).map((message) => replies.get(message.id) ?? message);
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

  /** A turn of which only the id is known. */
  function addTurn(sessionId: string, traceId: string): void {
    const known = messagesOf(sessionId).some((one) => one.traceId === traceId && !isNote(one));
    if (!known) add("new", { id: replyId(traceId), sessionId, traceId });
  }

  function addUserMessage(id: string, message: Omit<Note, "failure">): void {
    add("new", { ...message, id: COPY_PREFIX + id, role: "user", status: "sent" });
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

  /** Tells whether a conversation has a message, under its id or as another writer's. */
  function containsMessage(
    messages: readonly Message[],
    written = writtenBy(messages),
  ): (message: Message) => boolean {
    const ids = new Set(messages.map(({ id }) => id));
    return (message) => ids.has(message.id) || (!isNote(message) && isRedundant(message, written));
  }

  function compare({ sessionId, session, messages }: Conversation, before: ReadonlyMap<string, Stage>): void {
    const written = writtenBy(messages);
    const contains = containsMessage(messages, written);
    const own = itemsOf(sessionId);
    const isNeedless = (message: Message) =>
      isNote(message)
        ? messages.some(({ id, writer }) => id === message.id && writer === "cloud-api")
        : isDuplicatedIn(written("cloud-api", message.traceId), message);
    const needless = own.filter(({ message }) => isNeedless(message));
    const lacking = own.filter(
      ({ stage, message }) =>
        NEXT[stage] && before.get(message.id) === stage && text(message.text) && !contains(message),
    );
    for (const { message } of needless) userStorage.remove(`journal/${message.id}`);
    for (const { stage, raw } of lacking) put(NEXT[stage] ?? stage, raw);
    if (needless.length + lacking.length > 0) reload();
    // cloud-api names only the last turn, so each is noted before the next takes its place.
    for (const traceId of [session.lastTraceId, session.activeTraceId].map(text))
      if (traceId) addTurn(sessionId, traceId);
  }

  async function save(): Promise<void> {
    const due = items
      .peek()
      .filter(
        ({ stage, message }) => stage === "due" && (faults.peek().get(message.id)?.retryAt ?? 0) <= uptime(),
      );
    if (saving || due.length === 0) return;
    saving = true;
    const next = new Map(faults.peek());
    let saved = false;
    for (const {
      raw,
      message: { id, sessionId },
    } of due) {
      if (closed || stored(id).stage !== "due") continue;
      const result = await cloud.saveMessage(sessionId ?? "", raw);
      // The link, the login or the rate is at fault, so the others would fare no better.
      if (
        !result.ok &&
        (result.failure.source === "client" || [401, 429].includes(result.failure.httpStatus ?? 0))
      )
        break;
      saved ||= result.ok;
      const count = (next.get(id)?.count ?? 0) + 1;
      if (!result.ok && !wasRefused(result.failure))
        next.set(id, { count, retryAt: uptime() + RETRY_MS * 2 ** count });
      else if (stored(id).stage === "due") put(result.ok ? "sent" : "kept", raw);
    }
    saving = false;
    batch(() => {
      faults.value = next;
      reload();
    });
    if (saved) workspace.changed();
  }

  // Where earlier releases keep the failures that they have yet to save.
  for (const note of userStorage.all("notes").map(fields)) {
    if (note.failure) addNote(String(note.id), note as Note);
    userStorage.remove(`notes/${note.id}`);
  }
  workspace.observeConversations(() => {
    const before = new Map(items.peek().map(({ stage, message }) => [message.id, stage]));
    return (conversation) => compare(conversation, before);
  });
  // A read has just worked, and has shown whose cookie this is.
  workspace.observe(() => () => void Promise.resolve().then(save));
  const stopWatching = userStorage.watch("journal", reload);

  return {
    /** What cloud-api holds of a session's conversation, with what this browser does. */
    messagesOf,

    /** Part of the conversation is in this browser and nowhere else. */
    isLocalOnly(sessionId: string | null): boolean {
      const contains = containsMessage(workspace.conversationOf(sessionId)?.messages ?? []);
      const isStuck = ({ stage, message }: Item) =>
        stage === "kept" || (stage === "due" && (faults.value.get(message.id)?.count ?? 0) > 1);
      return itemsOf(sessionId).some((item) => isStuck(item) && !contains(item.message));
    },

    /** A message gets a note once it is refused or missing. An unknown outcome alone is no failure. */
    track(
      { id, intent: { mode, sessionId, text }, state, missing, untraceable, failure }: Outgoing,
      traceId: string,
    ): void {
      if (state === "confirmed") {
        userStorage.remove(`journal/${NOTE_PREFIX}${id}`);
        addUserMessage(mode === "turn" ? traceId : id, { sessionId, traceId, text });
      } else if (mode === "turn" && (untraceable || failure?.code === ID_CONFLICT)) {
        // It has arrived, in one of its versions.
        addTurn(sessionId, traceId);
      } else if (failure && (missing || state === "refused"))
        addNote(NOTE_PREFIX + id, { sessionId, traceId, text, failure });
    },

    ended(sessionId: string, traceId: string, { status, prompt, reply, failure }: Outcome): void {
      if (
        prompt &&
        !messagesOf(sessionId).some((one) => one.fromUser && one.traceId === traceId && !isCopiedSteer(one))
      )
        addUserMessage(traceId, { sessionId, traceId, text: prompt });
      const error = status === "failed" && failure ? problem(failure) : undefined;
      const body = error?.message ?? reply ?? "";
      const text = body.length > MAX_REPLY_CHARS ? "" : body;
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

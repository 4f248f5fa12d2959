/**
 * The journal records the parts of a conversation that cloud-api may not store: prompts, steers, replies, the ids
 * of the turns that this browser has seen, and failures that only this browser saw (notes).
 *
 * This module creates those messages and merges them with cloud-api's for display. journalStorage.ts keeps them
 * in the browser. journalSync.ts compares them with cloud-api's copy and saves the ones that it lacks.
 */

import { COPY_PREFIX, interleave, type Message } from "../api/shapes.ts";
import type { Failure, Outcome } from "../core/index.ts";
import { type Fields, fields, text } from "../core/json.ts";
import type { ApiClient } from "./apiClient.ts";
import { openJournalStorage, type Stage } from "./journalStorage.ts";
import { createJournalSync } from "./journalSync.ts";
import { ID_CONFLICT } from "./outbox.ts";
import type { Outgoing } from "./outboxStorage.ts";
import type { Platform } from "./platform.ts";
import { isCopiedSteer, isEnded, isNote, NOTE_PREFIX } from "./turns.ts";
import type { UserStorage } from "./userStorage.ts";
import type { WorkspaceState } from "./workspace.ts";

type Note = Readonly<{ sessionId: string; traceId: string; text: string; failure: Failure }>;

const MAX_NOTE_CHARS = 2000;
/** A longer reply is not stored. It is read from its trace each time. */
const MAX_REPLY_CHARS = 200_000;

const replyId = (traceId: string) => `${COPY_PREFIX}reply_${traceId}`;
const problem = ({ code, message }: Failure) => ({ code, message });

export function openJournal(
  platform: Platform,
  { cloud, serverNow }: ApiClient,
  userStorage: UserStorage,
  workspace: WorkspaceState,
) {
  const storage = openJournalStorage(userStorage);
  const sync = createJournalSync(platform, cloud, storage, workspace);

  function messagesOf(sessionId: string | null): Message[] {
    const own = storage.items.value
      .map(({ message }) => message)
      // After an eviction, the conversation continues in a session whose id starts with the old id.
      .filter((one) => one.sessionId === sessionId || sessionId?.startsWith(`${one.sessionId}-reset-`));
    // Prefer the local copy of a reply: cloud-api may return a saved reply without its status.
    const replies = new Map(own.filter(isEnded).map((reply) => [reply.id, reply]));
    const held = workspace.conversationOf(sessionId)?.messages ?? [];
    return interleave(held, own).map((message) => replies.get(message.id) ?? message);
  }

  function add(stage: Stage, message: Fields & { id: string; sessionId: string }): void {
    // Date the message after all existing ones, even if this machine's clock is wrong.
    const time = messagesOf(message.sessionId).reduce(
      (last, one) => Math.max(last, (one.createdAt ?? 0) + 1),
      serverNow(),
    );
    const createdAt = fields(storage.get(message.id).message).createdAt ?? new Date(time).toISOString();
    storage.put(stage, { role: "agent", kind: "client", text: "", ...message, createdAt });
    storage.reload();
  }

  /** Records a turn of which only the id is known, as an empty reply. */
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
    // The title is the failure's category, so that each browser can show it in its user's language.
    const about = {
      kind: "client-failure",
      status: "failed",
      title: failure.category,
      error: problem(failure),
    };
    add("due", { id, sessionId, traceId, text: clipped, ...about });
  }

  // Migration: earlier releases stored their unsaved failures under `notes/`.
  for (const note of userStorage.all("notes").map(fields)) {
    if (note.failure) addNote(String(note.id), note as Note);
    userStorage.remove(`notes/${note.id}`);
  }
  workspace.observeConversations(() => {
    const before = new Map(storage.items.peek().map(({ stage, message }) => [message.id, stage]));
    return (conversation) => {
      sync.compare(conversation, before);
      const { sessionId, session } = conversation;
      // cloud-api reports only the last turn, so record each id before the next turn replaces it.
      for (const traceId of [session.lastTraceId, session.activeTraceId].map(text))
        if (traceId) addTurn(sessionId, traceId);
    };
  });
  // Save after each successful read of the workspace, which shows that the connection works and that the
  // cookie is still this user's.
  workspace.observe(() => () => void Promise.resolve().then(sync.save));

  return {
    /** A session's messages: cloud-api's, merged with the journal's. */
    messagesOf,
    isLocalOnly: sync.isLocalOnly,

    /**
     * Records a change to an outbox message. A refused or missing message gets a note. An unknown outcome
     * alone is not a failure.
     */
    track(
      { id, intent: { mode, sessionId, text }, state, missing, untraceable, failure }: Outgoing,
      traceId: string,
    ): void {
      if (state === "confirmed") {
        storage.remove(NOTE_PREFIX + id);
        addUserMessage(mode === "turn" ? traceId : id, { sessionId, traceId, text });
      } else if (mode === "turn" && (untraceable || failure?.code === ID_CONFLICT)) {
        // The turn has arrived, but it is not known whether with the original or the edited text.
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
      sync.close();
      storage.close();
    },
  };
}

/**
 * Compares the journal with cloud-api's copy of a conversation, and saves the messages that cloud-api lacks.
 *
 * A message goes through these stages:
 *
 *     new    stored in the browser; cloud-api may still write the same message itself
 *     due    a later read did not contain it, so it must be saved (a note starts at this stage)
 *     sent   cloud-api accepted the save
 *     kept   cloud-api refused the save, or a later read still did not contain it; it is not saved again
 *
 * At any stage, a message is removed from the journal when cloud-api has written an equivalent one itself.
 */

import { batch, signal } from "@preact/signals";
import type { Cloud } from "../api/cloud.ts";
import type { Conversation, Message } from "../api/shapes.ts";
import { text } from "../core/json.ts";
import type { JournalItem, JournalStorage, Stage } from "./journalStorage.ts";
import type { Platform } from "./platform.ts";
import { isDuplicatedIn, isNote, isRedundant, writtenBy } from "./turns.ts";
import type { WorkspaceState } from "./workspace.ts";
import { wasRefused } from "./writes.ts";

/** The stage that a message moves to when a later read does not contain it. */
const NEXT: Partial<Record<Stage, Stage>> = { new: "due", sent: "kept" };
/** The base delay before a save is retried after a server error. It doubles with each failure of a message. */
const RETRY_MS = 2000;

export function createJournalSync(
  { uptime }: Platform,
  cloud: Cloud,
  storage: JournalStorage,
  workspace: WorkspaceState,
) {
  /** By message id: how often a server error has prevented the save, and when to try next. */
  const faults = signal<ReadonlyMap<string, { count: number; retryAt: number }>>(new Map());
  let saving = false;
  let closed = false;

  /** Applies a read of a conversation. `before` has each message's stage at the time that the read began. */
  function compare({ sessionId, messages }: Conversation, before: ReadonlyMap<string, Stage>): void {
    const written = writtenBy(messages);
    const contains = containsMessage(messages, written);
    const own = storage.itemsOf(sessionId);
    const isNeedless = (message: Message) =>
      isNote(message)
        ? messages.some(({ id, writer }) => id === message.id && writer === "cloud-api")
        : isDuplicatedIn(written("cloud-api", message.traceId), message);
    const needless = own.filter(({ message }) => isNeedless(message));
    const lacking = own.filter(
      ({ stage, message }) =>
        NEXT[stage] && before.get(message.id) === stage && text(message.text) && !contains(message),
    );
    for (const { message } of needless) storage.remove(message.id);
    for (const { stage, raw } of lacking) storage.put(NEXT[stage] ?? stage, raw);
    if (needless.length + lacking.length > 0) storage.reload();
  }

  async function save(): Promise<void> {
    const due = storage.items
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
      if (closed || storage.get(id).stage !== "due") continue;
      const result = await cloud.saveMessage(sessionId ?? "", raw);
      // A connection failure, a 401 or a 429 would affect the remaining messages too.
      if (
        !result.ok &&
        (result.failure.source === "client" || [401, 429].includes(result.failure.httpStatus ?? 0))
      )
        break;
      saved ||= result.ok;
      const count = (next.get(id)?.count ?? 0) + 1;
      if (!result.ok && !wasRefused(result.failure))
        next.set(id, { count, retryAt: uptime() + RETRY_MS * 2 ** count });
      else if (storage.get(id).stage === "due") storage.put(result.ok ? "sent" : "kept", raw);
    }
    saving = false;
    batch(() => {
      faults.value = next;
      storage.reload();
    });
    if (saved) workspace.changed();
  }

  return {
    compare,
    save,

    /** True if part of the conversation is stored only in this browser. */
    isLocalOnly(sessionId: string | null): boolean {
      const contains = containsMessage(workspace.conversationOf(sessionId)?.messages ?? []);
      const isStuck = ({ stage, message }: JournalItem) =>
        stage === "kept" || (stage === "due" && (faults.value.get(message.id)?.count ?? 0) > 1);
      return storage.itemsOf(sessionId).some((item) => isStuck(item) && !contains(item.message));
    },

    close(): void {
      closed = true;
    },
  };
}

/** Returns a test of whether `messages` has a given message, by its id or as another writer's duplicate. */
function containsMessage(
  messages: readonly Message[],
  written = writtenBy(messages),
): (message: Message) => boolean {
  const ids = new Set(messages.map(({ id }) => id));
  return (message) => ids.has(message.id) || (!isNote(message) && isRedundant(message, written));
}

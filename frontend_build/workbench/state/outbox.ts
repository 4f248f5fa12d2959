/**
 * The outbox: turns and steers that are being sent. Each is stored before it is sent, and stays until a read
 * shows what happened to it.
 */

import { effect } from "@preact/signals";
import type { Cloud, Result } from "../api/cloud.ts";
import type { Conversation, Message } from "../api/shapes.ts";
import { failure } from "../core/failures.ts";
import type { Failure, Outcome } from "../core/index.ts";
import { IDLE_TIMEOUT_MS } from "./apiClient.ts";
import { type MessageIntent, type Outgoing, outboxStorage } from "./outboxStorage.ts";
import { isNewId, type Platform } from "./platform.ts";
import { sameText, writtenBy } from "./turns.ts";
import type { UserStorage } from "./userStorage.ts";
import { createWrites, type Evidence, isExpected, isOpen } from "./writes.ts";

export type Outbox = ReturnType<typeof openOutbox>;
export type OutboxEvents = Readonly<{
  changed(message: Outgoing): void;
  removedElsewhere(message: Outgoing): void;
  /** The user has sent the message again. */
  resent(message: Outgoing): void;
  /**
   * The message was not delivered and leaves the outbox. If there are several, the newest is returned first.
   */
  returned(message: Outgoing, failure: Failure): void;
}>;

/** The error code of an edit that was refused because the original message had arrived. */
export const ID_CONFLICT = "id_conflict";
/** The pause between lookups of a missing turn. It is long because such a turn seldom arrives later. */
const MISSING_PAUSE_MS = 20_000;
const NOT_STARTED = failure("rejected", "turn_not_started");

export function openOutbox(platform: Platform, cloud: Cloud, userStorage: UserStorage, events: OutboxEvents) {
  /** The ids of steers that wait in this tab for their turn or for an earlier steer. */
  const queued = new Set<string>();
  const lookingUp = new Set<string>();
  const lookedAt = new Map<string, number>();

  const writes = createWrites<MessageIntent, string | null>(platform, {
    idPrefix: "trc",
    storage: outboxStorage(userStorage),
    removedElsewhere: events.removedElsewhere,

    async send(message) {
      const { id, intent, attempt } = message;
      if (attempt > 1) events.resent(message);
      if (intent.mode === "steer" && attempt === 1) {
        queued.add(id);
        const place = (all: readonly Outgoing[]) => all.findIndex((one) => one.id === id);
        await until((all) => !all.some((one, index) => index < place(all) && isAhead(one, intent.traceId)));
        // The steer may have been withdrawn while it waited.
        if (!queued.delete(id) || place(writes.items.peek()) < 0) return { ok: false, failure: NOT_STARTED };
      }
      const result = await cloud.submit(intent.request);
      return !result.ok && result.failure.code === "trace_not_found"
        ? { ok: false, failure: { ...result.failure, code: NOT_STARTED.code } }
        : result;
    },

    changed(message) {
      const { state, missing, intent, failure } = message;
      if (state === "refused" && failure) {
        withdraw(failure, intent.traceId);
        returnToComposer(message, failure);
      } else if (missing && intent.mode === "turn") withdraw(NOT_STARTED, intent.traceId);
      events.changed(message);
    },
  });

  function returnToComposer(message: Outgoing, why: Failure): void {
    events.returned(message, why);
    queued.delete(message.id);
    writes.discard(message);
  }

  /** Moves the queued steers of one turn, or of all turns, back to the composer. */
  function withdraw(why: Failure, traceId?: string): void {
    for (const message of writes.items.peek().toReversed())
      if (queued.has(message.id) && (traceId ?? message.intent.traceId) === message.intent.traceId)
        returnToComposer(message, why);
  }

  function until(condition: (all: readonly Outgoing[]) => boolean): Promise<void> {
    let stop = () => {};
    return new Promise<void>((resolve) => {
      stop = effect(() => void (condition(writes.items.value) && resolve()));
    }).finally(() => stop());
  }

  function examine(message: Outgoing, { sessionId, session, messages }: Conversation): Evidence {
    const { id, intent, state } = message;
    if (intent.sessionId !== sessionId || queued.has(id)) return undefined;
    const userMessages = userMessagesOf(messages, intent.traceId);
    const own = intent.mode === "turn" ? userMessages[0] : userMessages.find((one) => one.id === id);
    if (own) return arrived(message, own.text);
    // The journal now holds a confirmed message, so the outbox may drop it.
    if (state === "confirmed") return false;
    // Only cloud-api's messages can confirm a steer: the trace has a fixed sentence instead of the steer's
    // text.
    if (intent.mode === "steer") {
      const listsSteers = userMessages[0]?.kind === "turn" || userMessages.length > 1;
      return listsSteers ? countEqualSteers(messages, intent) > intent.earlier : "untraceable";
    }
    const named = [session.activeTraceId, session.lastTraceId].includes(id);
    if (named && !intent.edited) return true;
    const recent =
      message.missing &&
      !named &&
      platform.uptime() - (lookedAt.get(id) ?? -MISSING_PAUSE_MS) < MISSING_PAUSE_MS;
    if (state === "unknown" && !message.untraceable && !recent) void Promise.resolve(id).then(lookUp);
    return undefined;
  }

  /**
   * Requests a turn's result. cloud-api may write no messages, so only the result can show that a turn is
   * missing.
   */
  async function lookUp(id: string): Promise<void> {
    if (lookingUp.has(id)) return;
    lookingUp.add(id);
    lookedAt.set(id, platform.uptime());
    const receive = writes.observer<Result<Outcome>>((message, result) => {
      if (message.id !== id || !isOpen(message)) return undefined;
      if (!result.ok)
        return result.failure.httpStatus === 404 && result.failure.source === "cloud-api" ? false : undefined;
      return result.value.status !== "missing" && arrived(message, result.value.prompt);
    })();
    const result = await cloud.result(id);
    if (lookingUp.delete(id)) receive(result);
  }

  const stopWatching = userStorage.watch("outbox", writes.reload);

  return {
    ...writes,
    withdraw,
    observer: writes.observer(examine),

    /** Sends a message. If `id` is that of an unsettled message, this is another attempt at that message. */
    send(id: string, newIntent: Omit<MessageIntent, "earlier">, conversation: readonly Message[]): void {
      const all = writes.items.peek();
      const first = all.find((message) => message.id === id);
      const equal = all.filter(
        ({ intent }) =>
          intent.mode === "steer" && intent.traceId === newIntent.traceId && intent.text === newIntent.text,
      );
      if (first)
        writes.retry(first, {
          ...first.intent,
          ...newIntent,
          edited: first.intent.edited || newIntent.text !== first.intent.text,
        });
      else
        void writes.start(
          { ...newIntent, earlier: countEqualSteers(conversation, newIntent) + equal.length },
          id,
        );
    },

    /** Drops old confirmed messages, which would otherwise stay while their conversation cannot be read. */
    expire(): void {
      for (const message of writes.items.peek())
        if (message.state === "confirmed" && platform.now() - message.sentAt > IDLE_TIMEOUT_MS)
          writes.discard(message);
    },

    close(): void {
      stopWatching();
      lookingUp.clear();
      // Do not leave steers queued: by the time that they are sent, the cookie may be another user's.
      withdraw(failure("unauthenticated", "unauthenticated"));
    },
  };
}

const userMessagesOf = (messages: readonly Message[], traceId: string) =>
  writtenBy(messages)("cloud-api", traceId).filter((one) => one.fromUser);

/** An edited message keeps its id, so what arrived may be the text from before the edit. */
function arrived({ intent, failure: last }: Outgoing, text: string | null): Evidence {
  if (!intent.edited || text?.trim() === intent.text.trim()) return true;
  return text !== null || last?.code === ID_CONFLICT ? failure("rejected", ID_CONFLICT) : "untraceable";
}

/**
 * True if a steer to `traceId` must wait for `message`. A steer must not overtake its turn or an earlier
 * steer.
 */
function isAhead(message: Outgoing, traceId: string): boolean {
  if (message.intent.traceId !== traceId) return false;
  return message.intent.mode === "turn"
    ? isOpen(message) && isExpected(message)
    : message.state === "sending";
}

/**
 * Counts the turn's steers that have this text, for a cloud-api that replaces the id that the page gave a
 * steer.
 */
function countEqualSteers(
  messages: readonly Message[],
  { traceId, text }: Pick<MessageIntent, "traceId" | "text">,
) {
  const userMessages = userMessagesOf(messages, traceId).slice(1);
  return userMessages.filter((one) => !isNewId("trc", one.id) && sameText(one, text)).length;
}

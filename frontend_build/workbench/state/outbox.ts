/** Turns and steers on their way. Each is stored before it is sent, and stays until its conversation shows it. */

import { effect } from "@preact/signals";
import type { Cloud } from "../api/cloud.ts";
import type { Conversation, Message } from "../api/shapes.ts";
import { failure } from "../core/failures.ts";
import type { Failure } from "../core/index.ts";
import { SILENCE_MS } from "./link.ts";
import { type Order, type Outgoing, outboxStorage } from "./outboxStorage.ts";
import { isNewId, type Platform } from "./platform.ts";
import type { Shelf } from "./shelf.ts";
import { createWrites, type Evidence, isOpen } from "./writes.ts";

export type Outbox = ReturnType<typeof openOutbox>;
export type OutboxEvents = Readonly<{
  changed(message: Outgoing): void;
  /** The user has sent it again. */
  resent(message: Outgoing): void;
  /** It was not delivered, and leaves the outbox. Of several, the last one typed is returned first. */
  returned(message: Outgoing, failure: Failure): void;
}>;

/** An edit was refused because its original had arrived. */
export const ID_CONFLICT = "id_conflict";
const NOT_STARTED = failure("rejected", "turn_not_started");

export function openOutbox(platform: Platform, cloud: Cloud, shelf: Shelf, events: OutboxEvents) {
  /** Steers that this tab has not yet put on the wire. */
  const queued = new Set<string>();

  const writes = createWrites<Order, null>(platform, {
    idPrefix: "trc",
    storage: outboxStorage(shelf),

    async send(message) {
      const { id, intent, attempt } = message;
      if (attempt > 1) events.resent(message);
      if (intent.mode === "steer" && attempt === 1) {
        queued.add(id);
        const place = (all: readonly Outgoing[]) => all.findIndex((one) => one.id === id);
        await until((all) => !all.some((one, index) => index < place(all) && isAhead(one, intent.traceId)));
        // It may have been withdrawn while it waited.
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
        giveBack(message, failure);
      } else if (missing && intent.mode === "turn") withdraw(NOT_STARTED, intent.traceId);
      events.changed(message);
    },
  });

  function giveBack(message: Outgoing, why: Failure): void {
    events.returned(message, why);
    queued.delete(message.id);
    writes.discard(message);
  }

  /** Returns the queued steers of one turn, or of all. */
  function withdraw(why: Failure, traceId?: string): void {
    for (const message of writes.items.peek().toReversed())
      if (queued.has(message.id) && (traceId ?? message.intent.traceId) === message.intent.traceId)
        giveBack(message, why);
  }

  function until(condition: (all: readonly Outgoing[]) => boolean): Promise<void> {
    let stop = () => {};
    return new Promise<void>((resolve) => {
      stop = effect(() => void (condition(writes.items.value) && resolve()));
    }).finally(() => stop());
  }

  function examine(
    { id, intent, state }: Outgoing,
    { sessionId, session, messages }: Conversation,
  ): Evidence {
    if (intent.sessionId !== sessionId || queued.has(id)) return undefined;
    const own = messages.find(
      (one) => one.fromUser && (intent.mode === "turn" ? one.traceId : one.id) === id,
    );
    // An edited message keeps its id, so what arrived may be the text from before the edit.
    if (own && intent.edited && !sameText(own, intent.text)) return failure("rejected", ID_CONFLICT);
    if (own || (intent.mode === "steer" && timesSaid(messages, intent) > intent.earlier)) return true;
    // cloud-api may list a message a little after it has accepted it.
    if (state === "confirmed") return undefined;
    return [session.activeTraceId, session.lastTraceId].includes(id);
  }

  const stopWatching = shelf.watch("outbox", writes.reload);

  return {
    ...writes,
    withdraw,
    observer: writes.observer(examine),

    /** Under the id of an open message, it is another attempt at that one. `said` is the conversation so far. */
    send(id: string, order: Omit<Order, "earlier">, said: readonly Message[]): void {
      const all = writes.items.peek();
      const first = all.find((message) => message.id === id);
      const equal = all.filter(
        ({ intent }) =>
          intent.mode === "steer" && intent.traceId === order.traceId && intent.text === order.text,
      );
      if (first)
        writes.retry(first, {
          ...first.intent,
          ...order,
          edited: first.intent.edited || order.text !== first.intent.text,
        });
      else void writes.start({ ...order, earlier: timesSaid(said, order) + equal.length }, id);
    },

    /** Lets go of accepted messages that their conversation has not shown in time. */
    expire(): void {
      for (const message of writes.items.peek())
        if (message.state === "confirmed" && platform.now() - message.sentAt > SILENCE_MS)
          writes.discard(message);
    },

    close(): void {
      stopWatching();
      // By the time that they could be sent, the cookie may be someone else's.
      withdraw(failure("unauthenticated", "unauthenticated"));
    },
  };
}

const sameText = (message: Message, text: string) => message.text.trim() === text.trim();

/** A steer must not overtake its turn, or an earlier steer. */
function isAhead(message: Outgoing, traceId: string): boolean {
  if (message.intent.traceId !== traceId) return false;
  return message.intent.mode === "turn" ? isOpen(message) && !message.missing : message.state === "sending";
}

/** Counts a steer by its text, for a cloud-api that does not keep the id that the page gave it. */
function timesSaid(messages: readonly Message[], { traceId, text }: Pick<Order, "traceId" | "text">) {
  const said = messages.filter((one) => one.fromUser && one.traceId === traceId).slice(1);
  return said.filter((one) => !isNewId("trc", one.id) && sameText(one, text)).length;
}

/** Turns and steers on their way. Each is stored before it is sent, and stays until its conversation shows it. */

import { effect } from "@preact/signals";
import type { Cloud } from "../api/cloud.ts";
import type { Conversation, Message } from "../api/shapes.ts";
import { failure } from "../core/failures.ts";
import { composerPolicy, type Failure } from "../core/index.ts";
import { SILENCE_MS } from "./link.ts";
import { type Order, type Outgoing, outboxStorage } from "./outboxStorage.ts";
import { isNewId, type Platform } from "./platform.ts";
import type { Shelf } from "./shelf.ts";
import { createWrites, type Evidence, isOpen } from "./writes.ts";

export type Outbox = ReturnType<typeof openOutbox>;
export type OutboxEvents = Readonly<{
  changed(message: Outgoing): void;
  /** These were not delivered and have left the outbox. They are in the order in which they were typed. */
  returned(messages: readonly Outgoing[], failure: Failure): void;
}>;

const NEVER_STARTED = failure("rejected", "turn_not_started");

export function openOutbox(platform: Platform, cloud: Cloud, shelf: Shelf, events: OutboxEvents) {
  /** Steers that this tab has not yet put on the wire. */
  const queued = new Set<string>();

  const writes = createWrites<Order, null>(platform, {
    idPrefix: "trc",
    storage: outboxStorage(shelf),

    async send({ id, intent, attempt }) {
      if (intent.mode === "steer" && attempt === 1) {
        queued.add(id);
        await until((all) => !all.slice(0, Math.max(0, indexOf(all, id))).some(holdsUp(intent.traceId)));
        const [withdrawn, own] = [!queued.delete(id), writes.items.peek().find((one) => one.id === id)];
        if (withdrawn || own?.state !== "sending" || own.attempt > 1)
          return { ok: false, failure: NEVER_STARTED };
      }
      const result = await cloud.submit(intent.request);
      return !result.ok && result.failure.code === "trace_not_found"
        ? { ok: false, failure: { ...result.failure, code: NEVER_STARTED.code } }
        : result;
    },

    changed(message) {
      const { state, missing, intent } = message;
      const behind = writes.items
        .peek()
        .filter((one) => queued.has(one.id) && one.intent.traceId === intent.traceId);
      if (state === "refused" && message.failure) giveBack([message, ...behind], message.failure);
      else if (missing && intent.mode === "turn") giveBack(behind, NEVER_STARTED);
      events.changed(message);
    },
  });

  function giveBack(messages: readonly Outgoing[], why: Failure): void {
    if (messages.length > 0) events.returned(messages, why);
    for (const message of messages) {
      queued.delete(message.id);
      writes.discard(message);
    }
  }

  function until(holds: (all: readonly Outgoing[]) => boolean): Promise<void> {
    let stop = () => {};
    return new Promise<void>((resolve) => {
      stop = effect(() => void (holds(writes.items.value) && resolve()));
    }).finally(() => stop());
  }

  function examine(message: Outgoing, conversation: Conversation): Evidence {
    const { id, intent, state, sentAt } = message;
    if (intent.sessionId !== conversation.sessionId) return undefined;
    const said = conversation.messages.filter((one) => one.fromUser && one.traceId === intent.traceId);
    const own = intent.mode === "turn" ? said[0] : said.find((one) => one.id === id);
    // An edited message keeps its id, so what arrived may be the text from before the edit.
    if (own) return !intent.edited || sameText(own, intent.text) || failure("rejected", "id_conflict");
    // cloud-api may list a message a little after it has accepted it.
    if (state === "confirmed" && platform.now() - sentAt <= SILENCE_MS) return undefined;
    const running = composerPolicy({ session: conversation.session }).targetTraceId === intent.traceId;
    if (intent.mode === "turn") return running || conversation.session.lastTraceId === id;
    if (!queued.has(id) && timesSaid(conversation.messages, intent) > intent.earlier) return true;
    return said.length > 0 && !running && failure("rejected", "turn_not_running");
  }

  const stopWatching = shelf.watch("outbox", writes.reload);

  return {
    ...writes,
    observer: writes.observer(examine),
    /** Resolves when it is known whether cloud-api has this turn. */
    turnSettled: (traceId: string) =>
      until((all) => !all.filter(({ id }) => id === traceId).some(holdsUp(traceId))),

    close(): void {
      stopWatching();
      // The cookie may be someone else's by the time that their turn comes.
      for (const message of writes.items.peek().toReversed())
        if (queued.has(message.id)) giveBack([message], failure("unauthenticated", "unauthenticated"));
    },
  };
}

const indexOf = (all: readonly Outgoing[], id: string) => all.findIndex((one) => one.id === id);
const sameText = (message: Message, text: string) => message.text.trim() === text.trim();

/** A steer must not overtake its turn, or an earlier steer. */
const holdsUp = (traceId: string) => (message: Outgoing) =>
  message.intent.traceId === traceId &&
  (message.intent.mode === "turn" ? isOpen(message) && !message.missing : message.state === "sending");

/** Counts a steer by its text, for a cloud-api that does not keep the id that the page gave it. */
export function timesSaid(messages: readonly Message[], { traceId, text }: Pick<Order, "traceId" | "text">) {
  const said = messages.filter((one) => one.fromUser && one.traceId === traceId).slice(1);
  return said.filter((one) => !isNewId("trc", one.id) && sameText(one, text)).length;
}

/**
 * Messages on their way. Each is stored before it is sent and stays until the conversation shows it.
 *
 * One whose answer was lost is never sent again by itself, since it may by then be an unwanted order to real
 * hardware. The conversation tells whether it arrived; if not, the user can send it again under the same id.
 */

import { signal } from "@preact/signals";
import type { Cloud } from "../api/cloud.ts";
import type { Call } from "../api/http.ts";
import type { Message, Workspace } from "../api/shapes.ts";
import { answerFailure, type Failure } from "../core/index.ts";
import { fields } from "../core/json.ts";
import { SILENCE_MS } from "./link.ts";
import type { Shelf } from "./shelf.ts";
import { wasRefused } from "./workspace.ts";

export type Outgoing = Readonly<{
  id: string;
  mode: "turn" | "steer";
  sessionId: string;
  traceId: string;
  text: string;
  request: Call;
  /** How many times the turn already held this very text, so that a repeated steer is told from the first. */
  earlier: number;
  sentAt: number;
  state: "sending" | "accepted" | "unconfirmed";
  failure: Failure | null;
}>;

export type OutboxEvents = Readonly<{
  accepted(item: Outgoing): void;
  refused(item: Outgoing, failure: Failure): void;
  /** The conversation was read after the failure, and does not hold the message. */
  missing(item: Outgoing, failure: Failure): void;
}>;

export function timesSaid(messages: readonly Message[], traceId: string, text: string): number {
  return messages.filter((one) => one.fromUser && one.traceId === traceId && one.text.trim() === text).length;
}

function hasArrived({ mode, traceId, text, earlier }: Outgoing, messages: readonly Message[]): boolean {
  if (mode === "steer") return timesSaid(messages, traceId, text) > earlier;
  return messages.some((message) => message.fromUser && message.traceId === traceId);
}

export function openOutbox(cloud: Cloud, shelf: Shelf, now: () => number, events: OutboxEvents) {
  const stored = () =>
    (shelf.all("outbox").filter((item) => typeof fields(item).text === "string") as Outgoing[]).sort(
      (a, b) => a.sentAt - b.sentAt,
    );
  const items = signal(stored());
  const inFlight = new Set<string>();
  let queue = Promise.resolve();
  let closed = false;

  function put(item: Outgoing): void {
    shelf.set(`outbox/${item.id}`, item);
    items.value = stored();
  }

  function remove({ id }: Outgoing): void {
    shelf.remove(`outbox/${id}`);
    items.value = stored();
  }

  async function deliver(item: Outgoing): Promise<void> {
    // The cookie may be someone else's by now.
    if (closed) return;
    const answer = await cloud.submit(item.request);
    inFlight.delete(item.id);
    if (!stored().some(({ id }) => id === item.id)) return;
    if (answer.ok) {
      put({ ...item, state: "accepted" });
      events.accepted(item);
    } else if (wasRefused(answer.failure)) {
      events.refused(item, answer.failure);
      remove(item);
    } else {
      put({ ...item, state: "unconfirmed", failure: answer.failure });
    }
  }

  const stopWatching = shelf.watch("outbox", () => {
    items.value = stored();
  });

  return {
    items,
    remove,
    settled: () => queue,

    /** Messages go out one by one, so that a steer never overtakes the turn that it steers. */
    send(message: Omit<Outgoing, "sentAt" | "state" | "failure">): Promise<void> {
      if (inFlight.has(message.id)) return queue;
      const item: Outgoing = { ...message, sentAt: now(), state: "sending", failure: null };
      inFlight.add(item.id);
      put(item);
      queue = queue.then(() => deliver(item));
      return queue;
    },

    reconcile({ sessionId, messages }: Workspace): void {
      for (const item of stored().filter((one) => one.sessionId === sessionId)) {
        const overdue = now() - item.sentAt > SILENCE_MS && !inFlight.has(item.id);
        if (hasArrived(item, messages) || (item.state === "accepted" && overdue)) remove(item);
        else if (item.failure) events.missing(item, item.failure);
        // The page that was sending it has been closed or reloaded.
        else if (overdue) put({ ...item, state: "unconfirmed", failure: answerFailure({ status: 0 }) });
      }
    },

    close(): void {
      closed = true;
      stopWatching();
    },
  };
}

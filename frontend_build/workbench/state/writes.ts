/**
 * The life cycle of a write: a request that changes something (a turn, steer, cancel, session, job or key).
 *
 *     sending -> confirmed   the response reports success, or a read shows the effect
 *             -> refused     the response shows that the request had no effect
 *             -> unknown     any other failure; a later read confirms the write, or finds it missing
 *
 * The *intent* is what the user asked for. Each intent has one id, and every attempt sends that id, so
 * cloud-api applies the write only once. The id is not used again once the outcome is known. A write is
 * *open* (unsettled) while it is sending or unknown. A missing write is still unknown, because a slow request
 * may yet arrive. Nothing is retried automatically: by then the write may be an unwanted command to real
 * hardware.
 */

import { batch, signal } from "@preact/signals";
import type { Result } from "../api/cloud.ts";
import { type Failure, responseFailure } from "../core/index.ts";
import { IDLE_TIMEOUT_MS } from "./apiClient.ts";
import { newId, type Platform } from "./platform.ts";
import type { Observer } from "./resource.ts";

export type Write<Intent, Value = unknown> = Readonly<{
  id: string;
  intent: Intent;
  state: "sending" | "confirmed" | "refused" | "unknown";
  failure: Failure | null;
  /** A read that began after the last attempt had ended did not show the write. */
  missing: boolean;
  /**
   * A later read showed that cloud-api stores nothing that could confirm the write. Only another attempt can
   * settle it.
   */
  untraceable?: boolean;
  attempt: number;
  /**
   * Updated regularly while a page is sending the write, so that other tabs can detect that the page has
   * closed.
   */
  sentAt: number;
  /** The value from the response. Absent if only a read confirmed the write. */
  value?: Value;
}>;

/**
 * What a read shows about a write:
 *
 *     true            it took effect
 *     false           the read does not contain it
 *     a Failure       it can never take effect
 *     "untraceable"   no read can tell
 *     undefined       this read says nothing about it
 */
export type Evidence = boolean | Failure | "untraceable" | undefined;

export type WriteStorage<W> = Readonly<{
  all(): W[];
  get(id: string): W | undefined;
  put(write: W): void;
  remove(id: string): void;
}>;

type Options<Intent, Value> = Readonly<{
  idPrefix: string;
  send(write: Write<Intent, Value>): Promise<Result<Value>>;
  /** The write was confirmed, refused, left unknown or found missing. */
  changed(write: Write<Intent, Value>): void;
  /** Another tab has removed the write from the storage. It is given as this tab last saw it. */
  removedElsewhere?(write: Write<Intent, Value>): void;
  /** Identifies what an intent acts on. A new write discards earlier refused writes with the same subject. */
  subject?(intent: Intent): string;
  storage?: WriteStorage<Write<Intent, Value>>;
}>;

export const isOpen = ({ state }: Write<unknown>) => state === "sending" || state === "unknown";

/** True unless a read has found the write missing or untraceable. */
export const isExpected = ({ missing, untraceable }: Write<unknown>) => !missing && !untraceable;

/**
 * Finds an open write with an equal intent. Repeating an action while its outcome is unknown retries that
 * write.
 */
export const findOpen = <W extends Write<unknown>>(all: readonly W[], intent: W["intent"]) =>
  all.find((write) => isOpen(write) && JSON.stringify(write.intent) === JSON.stringify(intent));

const RENEW_MS = 5000;

export function createWrites<Intent, Value>({ now, setTimer }: Platform, options: Options<Intent, Value>) {
  type W = Write<Intent, Value>;
  const { storage = inMemory<W>(), subject = () => "" } = options;
  const items = signal<readonly W[]>(storage.all());
  const waiters = new Map<string, (confirmed: boolean) => void>();

  function reload(discardedId?: string): void {
    const all = storage.all();
    const isGone = ({ id }: W) => id !== discardedId && !all.some((write) => write.id === id);
    batch(() => {
      for (const write of items.peek().filter(isGone)) options.removedElsewhere?.(write);
      items.value = all;
    });
  }

  function put(write: W): W {
    storage.put(write);
    reload();
    return write;
  }

  function resolveWaiter(id: string, confirmed: boolean): void {
    waiters.get(id)?.(confirmed);
    waiters.delete(id);
  }

  function move(write: W, changes: Partial<W>): void {
    const next = { ...write, ...changes };
    batch(() => options.changed(put(next)));
    if (!isOpen(next)) resolveWaiter(next.id, next.state === "confirmed");
  }

  function discard({ id }: W): void {
    storage.remove(id);
    reload(id);
    resolveWaiter(id, false);
  }

  async function send(before: Pick<W, "id" | "intent" | "attempt">): Promise<void> {
    const attempt = before.attempt + 1;
    const write = put({
      ...before,
      state: "sending",
      failure: null,
      missing: false,
      untraceable: false,
      attempt,
      sentAt: now(),
    });
    const renew = () => {
      const current = storage.get(write.id);
      if (current?.state === "sending") put({ ...current, sentAt: now() });
      stopRenewing = setTimer(renew, RENEW_MS);
    };
    let stopRenewing = setTimer(renew, RENEW_MS);
    const result = await options.send(write);
    stopRenewing();
    const current = storage.get(write.id);
    if (!current || !isOpen(current)) return;
    if (result.ok) move(current, { state: "confirmed", failure: null, missing: false, value: result.value });
    else if (current.attempt === attempt) {
      // If a retry is refused (by a rate limit, for example), the first attempt may still have taken effect.
      const state = attempt === 1 && wasRefused(result.failure) ? "refused" : "unknown";
      move(current, { state, failure: result.failure });
    }
  }

  function applyRead(write: W, evidence: Evidence, readIsLater: boolean): void {
    if (write.state === "refused") return;
    const isAbsent = evidence === false && readIsLater;
    if (typeof evidence === "object") move(write, { state: "refused", failure: evidence });
    else if (evidence === true || (isAbsent && write.state === "confirmed")) {
      if (isOpen(write)) move(write, { state: "confirmed", failure: null, missing: false });
      discard(write);
    } else if (isAbsent && !write.missing) move(write, { missing: true, untraceable: false });
    else if (evidence === "untraceable" && readIsLater && !write.untraceable)
      move(write, { missing: false, untraceable: true });
    else if (write.state === "sending" && now() - write.sentAt > IDLE_TIMEOUT_MS) {
      // The page that was sending it has been closed or reloaded.
      move(write, { state: "unknown", failure: responseFailure({ status: 0 }) });
    }
  }

  return {
    /** Writes that are open, refused, or confirmed and not yet shown by a read. Oldest first. */
    items,
    reload,
    discard,

    /**
     * Resolves to true when the write is confirmed, however late, and to false if it is refused or discarded.
     */
    start(intent: Intent, id = newId(options.idPrefix)): Promise<boolean> {
      const all = storage.all();
      for (const old of all)
        if (old.state === "refused" && subject(old.intent) === subject(intent)) discard(old);
      const same = findOpen(all, intent);
      const write = same ?? { id, intent, attempt: 0 };
      // Only the latest caller receives the outcome, so that a double click runs the follow-up action once.
      resolveWaiter(write.id, false);
      const outcome = new Promise<boolean>((resolve) => waiters.set(write.id, resolve));
      if (same?.state !== "sending") void send(write);
      return outcome;
    },

    /** Sends an open write again, with the same id. */
    retry({ id }: W, intent?: Intent): void {
      const write = storage.get(id);
      if (write && isOpen(write)) void send({ ...write, intent: intent ?? write.intent });
    },

    /**
     * Makes an observer that settles writes from a resource's reads. Any read can confirm a write. Only a
     * read that began after the write's request had ended can show that it is missing.
     */
    observer<T>(examine: (write: W, value: T) => Evidence): Observer<T> {
      return () => {
        const stage = (write: W) => `${write.id} ${write.attempt} ${write.state}`;
        const ended = new Set(
          storage.all().flatMap((write) => (write.state === "sending" ? [] : stage(write))),
        );
        return (value) => {
          for (const { id } of storage.all()) {
            const write = storage.get(id);
            if (write) applyRead(write, examine(write, value), ended.has(stage(write)));
          }
        };
      };
    },
  };
}

/** True if the request certainly had no effect. After any other failure, it may or may not have arrived. */
export function wasRefused({ httpStatus, source }: Failure): boolean {
  return source !== "client" && httpStatus !== null && httpStatus >= 400 && httpStatus < 500;
}

function inMemory<W extends { id: string }>(): WriteStorage<W> {
  const writes = new Map<string, W>();
  return {
    all: () => [...writes.values()],
    get: (id) => writes.get(id),
    put: (write) => void writes.set(write.id, write),
    remove: (id) => void writes.delete(id),
  };
}

/**
 * The life cycle of a write: a turn, a steer, a cancel, a session, a job or a key.
 *
 *     sending -> confirmed   its response says so, or a read shows it
 *             -> refused     its response says that it had no effect
 *             -> unknown     any other failure; a later read confirms it, or finds it missing
 *
 * An id belongs to one intent, and every attempt uses it, so cloud-api takes the write once. It is retired when
 * the outcome is known. A missing write is still unknown, because a slow request may yet arrive. Nothing is sent
 * again by itself: by then it may be an unwanted order to real hardware.
 */

import { batch, signal } from "@preact/signals";
import type { Result } from "../api/cloud.ts";
import { answerFailure, type Failure } from "../core/index.ts";
import { IDLE_TIMEOUT_MS } from "./apiClient.ts";
import { newId, type Platform } from "./platform.ts";
import type { Observer } from "./resource.ts";

export type Write<Intent, Value = unknown> = Readonly<{
  id: string;
  intent: Intent;
  state: "sending" | "confirmed" | "refused" | "unknown";
  failure: Failure | null;
  /** A read that began after the last attempt had ended did not show it. */
  missing: boolean;
  /** Such a read showed that cloud-api keeps nothing that would tell. Only another attempt can settle it. */
  untraceable?: boolean;
  attempt: number;
  /** Renewed for as long as a page is sending it, so that other tabs can tell when that page is gone. */
  sentAt: number;
  /** What the response gave. A write that only a read confirmed has none. */
  value?: Value;
}>;

/**
 * What a read says of a write: it is there (true), it is not (false), it can never take effect, no read
 * will tell, or nothing.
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
  /** What it acts on. A new write clears the refusals of earlier ones with the same subject. */
  subject?(intent: Intent): string;
  storage?: WriteStorage<Write<Intent, Value>>;
}>;

export const isOpen = ({ state }: Write<unknown>) => state === "sending" || state === "unknown";

/** No read has found it missing or untraceable. */
export const isExpected = ({ missing, untraceable }: Write<unknown>) => !missing && !untraceable;

/** Asking for the same again, while its outcome is not known, is the same intent. */
export const findOpen = <W extends Write<unknown>>(all: readonly W[], intent: W["intent"]) =>
  all.find((write) => isOpen(write) && JSON.stringify(write.intent) === JSON.stringify(intent));

const RENEW_MS = 5000;

export function createWrites<Intent, Value>({ now, setTimer }: Platform, options: Options<Intent, Value>) {
  type W = Write<Intent, Value>;
  const { storage = inMemory<W>(), subject = () => "" } = options;
  const items = signal<readonly W[]>(storage.all());
  const waiters = new Map<string, (confirmed: boolean) => void>();

  function reload(): void {
    items.value = storage.all();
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
    reload();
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
      // The refusal of a later attempt, say for its rate, does not show that the first had no effect.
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
      move(write, { state: "unknown", failure: answerFailure({ status: 0 }) });
    }
  }

  return {
    /** Writes that are open, refused, or confirmed and not yet shown by a read. Oldest first. */
    items,
    reload,
    discard,

    /** True once it is confirmed, however late; false if it is refused or discarded. */
    start(intent: Intent, id = newId(options.idPrefix)): Promise<boolean> {
      const all = storage.all();
      for (const old of all)
        if (old.state === "refused" && subject(old.intent) === subject(intent)) discard(old);
      const same = findOpen(all, intent);
      const write = same ?? { id, intent, attempt: 0 };
      // Only the latest caller hears of the outcome, so a double click acts on it once.
      resolveWaiter(write.id, false);
      const outcome = new Promise<boolean>((resolve) => waiters.set(write.id, resolve));
      if (same?.state !== "sending") void send(write);
      return outcome;
    },

    /** Another attempt under the same id. */
    retry({ id }: W, intent?: Intent): void {
      const write = storage.get(id);
      if (write && isOpen(write)) void send({ ...write, intent: intent ?? write.intent });
    },

    /** Any read can confirm a write. Only one that began after the write had ended can show that it is missing. */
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

/** True when a request surely had no effect. After any other failure, it may or may not have arrived. */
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

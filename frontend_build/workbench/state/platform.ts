/**
 * The browser services that state/ depends on.
 *
 * state/ holds the workbench's state as signals. It does not use the DOM: the browser is passed in as a
 * Platform, and the views in ui/ only read signals and call actions.
 *
 * A Workbench lasts as long as the page: preferences, the API client and the login. A UserState holds
 * everything that belongs to one signed-in user. It is discarded when the login ends, so nothing carries over
 * to the next user.
 */

import type { ReadonlySignal } from "@preact/signals";
import type { Send } from "../api/http.ts";

export type Platform = Readonly<{
  send: Send;
  store: Store;
  hidden: ReadonlySignal<boolean>;
  /** Milliseconds since 1970. */
  now(): number;
  /** Milliseconds on a monotonic clock. */
  uptime(): number;
  /** Returns a function that cancels the timer. */
  setTimer(run: () => void, ms: number): () => void;
  /** Resolves when a long task would least disturb typing. */
  afterKeyPaint(): Promise<void>;
}>;

/** A key-value store that outlives the page and is shared by tabs. In the browser it is localStorage. */
export type Store = Readonly<{
  get(key: string): string | null;
  set(key: string, value: string | null): void;
  keys(): string[];
  /** Calls `changed` for changes made by other tabs. Returns a function that stops watching. */
  watch(changed: (key: string) => void): () => void;
}>;

/** Plain-HTTP origins have no crypto.randomUUID. */
export function newId(prefix: string): string {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  return `${prefix}_${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

export const isNewId = (prefix: string, id: string) => new RegExp(`^${prefix}_[0-9a-f]{24}$`).test(id);

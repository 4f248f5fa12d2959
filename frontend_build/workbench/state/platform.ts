/**
 * The workbench's state, as signals. It has no DOM: the browser is passed in as a Platform, and the views in
 * ui/ only read signals and call actions.
 *
 * A Workbench lasts as long as the page: preferences, the link to the edge, and the login. A Desk holds all that
 * belongs to one signed-in user and is thrown away with the login, so nothing can carry over to the next user.
 */

import type { ReadonlySignal } from "@preact/signals";
import type { Send } from "../api/http.ts";

export type Platform = Readonly<{
  send: Send;
  store: Store;
  hidden: ReadonlySignal<boolean>;
  /** Milliseconds since 1970. */
  now(): number;
  /** Milliseconds on a clock that never jumps. */
  uptime(): number;
  /** Returns what cancels it. */
  setTimer(run: () => void, ms: number): () => void;
  /** Resolves when a long task would least disturb typing. */
  afterKeyPaint(): Promise<void>;
}>;

/** Text that outlives the page and is shared by its tabs. */
export type Store = Readonly<{
  get(key: string): string | null;
  set(key: string, value: string | null): void;
  keys(): string[];
  /** Tells of changes made by other tabs. Returns what stops it. */
  watch(changed: (key: string) => void): () => void;
}>;

/** Plain-HTTP origins have no crypto.randomUUID. */
export function newId(prefix: string): string {
  const bytes = crypto.getRandomValues(new Uint8Array(12));
  return `${prefix}_${Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

export const isNewId = (prefix: string, id: string) => new RegExp(`^${prefix}_[0-9a-f]{24}$`).test(id);

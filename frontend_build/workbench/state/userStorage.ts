/**
 * Browser storage for one user's drafts, outbox, cancels, journal and seen sessions. Keys include the user's
 * id, and an item expires a week after it was last written.
 */

import { fields, number } from "../core/json.ts";
import type { Platform } from "./platform.ts";

export const KEEP_MS = 7 * 24 * 60 * 60 * 1000;

// The format's version is in the key, so a release never touches items in a format that it cannot read.
const PREFIX = "hwlab.v1.user/";

export type UserStorage = ReturnType<typeof openUserStorage>;

export function openUserStorage({ store, now }: Platform, actorId: string) {
  const mine = `${PREFIX}${encodeURIComponent(actorId)}/`;
  const under = (prefix: string) => store.keys().filter((key) => key.startsWith(prefix));

  for (const key of under(PREFIX)) {
    if (now() - (number(parseStored(store.get(key)).savedAt) ?? 0) > KEEP_MS) store.set(key, null);
  }

  return {
    get: (name: string): unknown => parseStored(store.get(mine + name)).value,
    /**
     * All items under a folder, oldest first. Each has its own key, so that two tabs never overwrite each
     * other's items.
     */
    all: (folder: string): unknown[] =>
      under(`${mine}${folder}/`)
        .map((key) => parseStored(store.get(key)))
        .sort((a, b) => (number(a.savedAt) ?? 0) - (number(b.savedAt) ?? 0))
        .map((item) => item.value),
    set: (name: string, value: unknown) => store.set(mine + name, JSON.stringify({ savedAt: now(), value })),
    remove: (name: string) => store.set(mine + name, null),
    watch: (name: string, changed: () => void) =>
      store.watch((key) => {
        if (key.startsWith(mine + name)) changed();
      }),
  };
}

export function parseStored(stored: string | null) {
  try {
    return fields(JSON.parse(stored ?? "null"));
  } catch {
    return fields(null);
  }
}

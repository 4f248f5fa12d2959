/** Unsent text, one draft for each session, shared by a user's tabs. `null` holds text typed with no session open. */

import { type Signal, signal } from "@preact/signals";
import type { Shelf } from "./shelf.ts";

export type Drafts = ReturnType<typeof openDrafts>;
type SessionId = string | null;

const nameOf = (id: SessionId) => (id === null ? "draft" : `drafts/${encodeURIComponent(id)}`);

export function openDrafts(shelf: Shelf) {
  const texts = new Map<SessionId, Signal<string>>();

  function stored(id: SessionId): string {
    const value = shelf.get(nameOf(id));
    return typeof value === "string" ? value : "";
  }

  function textOf(id: SessionId): Signal<string> {
    const text = texts.get(id) ?? signal(stored(id));
    texts.set(id, text);
    return text;
  }

  const get = (id: SessionId) => textOf(id).value;

  function set(id: SessionId, text: string): void {
    if (text) shelf.set(nameOf(id), text);
    else shelf.remove(nameOf(id));
    textOf(id).value = text;
  }

  /** Puts text ahead of whatever has been typed since. */
  const restore = (id: SessionId, text: string) => set(id, [text, stored(id)].filter(Boolean).join("\n\n"));

  function reload(): void {
    for (const [id, text] of texts) text.value = stored(id);
  }

  return {
    reload,
    get,
    set,
    restore,
    has: (id: SessionId) => /\S/.test(get(id)),

    /** True if there was any text to move. */
    move(from: SessionId, to: string): boolean {
      const text = from === to ? "" : stored(from);
      if (!text) return false;
      restore(to, text);
      set(from, "");
      return true;
    },

    close: shelf.watch("draft", reload),
  };
}

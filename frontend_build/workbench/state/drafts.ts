/**
 * Unsent text: one draft for each session, shared by a user's tabs. The id `null` is for text typed while no
 * session was open.
 */

import { type Signal, signal } from "@preact/signals";
import { fields } from "../core/json.ts";
import type { UserStorage } from "./userStorage.ts";

export type Draft = Readonly<{
  text: string;
  /** The turn that the text was written to steer, or null if it was written to start one. */
  target?: string | null;
  /** The id of the unconfirmed message that this draft edits. */
  replaces?: string;
  /** An earlier version of this text has already run, so the user must confirm before it is sent. */
  arrived?: boolean;
}>;
export type Drafts = ReturnType<typeof openDrafts>;
type SessionId = string | null;

const nameOf = (id: SessionId) => (id === null ? "draft" : `drafts/${encodeURIComponent(id)}`);
export const isBlank = (text: string) => !/\S/.test(text);

export function openDrafts(userStorage: UserStorage) {
  const signals = new Map<SessionId, Signal<Draft>>();

  function stored(id: SessionId): Draft {
    const value = userStorage.get(nameOf(id));
    const draft = typeof value === "string" ? { text: value } : fields(value);
    return typeof draft.text === "string" ? (draft as Draft) : { text: "" };
  }

  function signalOf(id: SessionId): Signal<Draft> {
    const draft = signals.get(id) ?? signal(stored(id));
    signals.set(id, draft);
    return draft;
  }

  function set(id: SessionId, given: Draft): void {
    // Keep `replaces` when the text is blank: many people clear the box before they retype an edit.
    const draft = isBlank(given.text) ? { text: given.text, replaces: given.replaces } : given;
    if (draft.text || draft.replaces) userStorage.set(nameOf(id), id === null ? draft.text : draft);
    else userStorage.remove(nameOf(id));
    signalOf(id).value = draft;
  }

  /** Inserts `earlier` before the text that the draft has now. */
  function restore(id: SessionId, earlier: Draft): void {
    const { text, replaces, arrived } = stored(id);
    set(id, { replaces, arrived, ...earlier, text: [earlier.text, text].filter(Boolean).join("\n\n") });
  }

  function reload(): void {
    for (const [id, draft] of signals) draft.value = stored(id);
  }

  return {
    get: (id: SessionId) => signalOf(id).value,
    has: (id: SessionId) => !isBlank(signalOf(id).value.text),
    set,
    change: (id: SessionId, changes: Partial<Draft>) => set(id, { ...signalOf(id).value, ...changes }),
    restore,
    reload,

    /** Moves a draft's text to another session. Returns true if there was any. */
    move(from: SessionId, to: string): boolean {
      const { text } = stored(from);
      if (!text || from === to) return false;
      restore(to, { text });
      set(from, { text: "" });
      return true;
    },

    close: userStorage.watch("draft", reload),
  };
}

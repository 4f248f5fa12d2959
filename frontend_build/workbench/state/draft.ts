/** The composer's text. A user has one, shared by their tabs, so it is never hidden by a change of session. */

import { signal } from "@preact/signals";
import type { Shelf } from "./shelf.ts";

export type Draft = ReturnType<typeof createDraft>;

export function createDraft(shelf: Shelf) {
  const stored = () => {
    const value = shelf.get("draft");
    return typeof value === "string" ? value : "";
  };
  const text = signal(stored());

  function set(value: string): void {
    text.value = value;
    if (value) shelf.set("draft", value);
    else shelf.remove("draft");
  }

  return {
    text,
    set,
    /** Gives back a message that was not sent, ahead of whatever has been typed since. */
    restore: (message: string) => set(stored() ? `${message}\n\n${stored()}` : message),
    close: shelf.watch("draft", () => {
      text.value = stored();
    }),
  };
}

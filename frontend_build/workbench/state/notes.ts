/** Failures that only this side saw. They are saved to the conversation, and wait on the shelf until they can be. */

import type { Cloud, FailureNote } from "../api/cloud.ts";
import { fields } from "../core/json.ts";
import type { Shelf } from "./shelf.ts";
import { wasRefused } from "./workspace.ts";

type Waiting = FailureNote & Readonly<{ sessionId: string }>;

const MAX_TEXT = 2000;

export function openNotes(cloud: Cloud, shelf: Shelf) {
  const known = new Set<string>();
  let saving = false;

  return {
    add(note: Waiting): void {
      if (known.has(note.id)) return;
      known.add(note.id);
      shelf.set(`notes/${note.id}`, { ...note, text: Array.from(note.text).slice(0, MAX_TEXT).join("") });
    },

    /** True if it saved any. */
    async save(): Promise<boolean> {
      if (saving) return false;
      saving = true;
      let saved = false;
      for (const note of shelf.all("notes").filter((item) => fields(item).failure) as Waiting[]) {
        const answer = await cloud.saveFailure(note.sessionId, note);
        const later =
          !answer.ok && (!wasRefused(answer.failure) || [401, 429].includes(answer.failure.httpStatus ?? 0));
        if (later) break;
        shelf.remove(`notes/${note.id}`);
        saved ||= answer.ok;
      }
      saving = false;
      return saved;
    },
  };
}

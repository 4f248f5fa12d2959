/** Failures that only this side saw. They are saved to the conversation, and wait on the shelf until they can be. */

import type { Cloud, FailureNote } from "../api/cloud.ts";
import type { Failure } from "../core/index.ts";
import { fields } from "../core/json.ts";
import type { Outgoing } from "./outboxStorage.ts";
import type { Shelf } from "./shelf.ts";
import { NOTE_PREFIX } from "./turns.ts";
import type { WorkspaceState } from "./workspace.ts";
import { wasRefused } from "./writes.ts";

type Waiting = FailureNote & Readonly<{ sessionId: string }>;

const MAX_TEXT = 2000;

export function openNotes(cloud: Cloud, shelf: Shelf, workspace: WorkspaceState) {
  let saving = false;

  function add(about: string, note: Omit<Waiting, "id">): void {
    const id = NOTE_PREFIX + about;
    const saved = workspace.conversationOf(note.sessionId)?.messages.some((message) => message.id === id);
    if (saved || note.failure.category === "unauthenticated") return;
    shelf.set(`notes/${id}`, { ...note, id, text: Array.from(note.text).slice(0, MAX_TEXT).join("") });
  }

  async function save(): Promise<void> {
    if (saving) return;
    saving = true;
    for (const note of shelf.all("notes").filter((item) => fields(item).failure) as Waiting[]) {
      const answer = await cloud.saveFailure(note.sessionId, note);
      const later =
        !answer.ok && (!wasRefused(answer.failure) || [401, 429].includes(answer.failure.httpStatus ?? 0));
      if (later) break;
      shelf.remove(`notes/${note.id}`);
      if (answer.ok) workspace.changed();
    }
    saving = false;
  }

  // A read has just worked, and has shown whose cookie this is.
  workspace.observe(() => () => void Promise.resolve().then(save));

  return {
    /** A message gets a note once it is refused or missing. An unknown outcome alone is no failure. */
    track({ id, intent: { sessionId, traceId, text }, state, missing, failure }: Outgoing): void {
      if (state === "confirmed") shelf.remove(`notes/${NOTE_PREFIX}${id}`);
      else if (failure && (missing || state === "refused")) add(id, { sessionId, traceId, text, failure });
    },

    lostTrace: (sessionId: string, traceId: string, failure: Failure) =>
      add(`${failure.category}_${traceId}`, { sessionId, traceId, text: failure.message, failure }),
  };
}

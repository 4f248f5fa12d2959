/**
 * Decides which session this tab shows. The account has one selection, which its tabs and the CLI share. A
 * tab follows that selection, except while it has unsent work in the session that it shows.
 */

import { signal } from "@preact/signals";
import type { Cloud } from "../api/cloud.ts";
import type { Failure } from "../core/index.ts";
import type { WorkspaceState } from "./workspace.ts";

const ATTEMPTS = 3;

export type SelectionEvents = Readonly<{
  /** Whether the tab must stay on this session instead of following the selection. */
  stays(sessionId: string | null): boolean;
  /**
   * The tab has switched to the account's selection. `failure` is set if the cause is that this tab's own
   * choice could not be saved.
   */
  followed(from: string | null, failure: Failure | null): void;
}>;

export function openSelection(cloud: Cloud, workspace: WorkspaceState, events: SelectionEvents) {
  const shownSessionId = signal<string | null>(null);
  /** The account's selection is another session, and this tab has stayed. */
  const stayed = signal(false);
  /** The number of this tab's choices that are still being saved to cloud-api. */
  const pending = signal(0);
  let made = 0;
  let queue = Promise.resolve<Failure | null>(null);
  /**
   * Why saving the last choice failed. The request may have taken effect anyway, so this is reported only if
   * a later read shows that it did not.
   */
  let failure: Failure | null = null;
  let loaded = false;
  let closed = false;

  workspace.observe(() => {
    const before = pending.peek() === 0 ? made : null;
    return ({ sessionId }) => {
      // A read that overlaps a choice may show the selection from before it.
      if (before !== made) return;
      const from = shownSessionId.peek();
      stayed.value = sessionId !== from && (loaded || from !== null) && events.stays(from);
      if (sessionId !== from && !stayed.peek()) {
        shownSessionId.value = sessionId;
        events.followed(from, failure);
      }
      loaded = true;
      failure = null;
    };
  });

  const isWanted = (sessionId: string) => !closed && shownSessionId.peek() === sessionId;

  /**
   * Saves the selection. Sending the expected revision also keeps a slow request from undoing a later choice.
   */
  async function write(sessionId: string): Promise<Failure | null> {
    let conflict: Readonly<{ failure: Failure; selected: string | null }> | null = null;
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const read = isWanted(sessionId) && (await workspace.read());
      if (!read || !isWanted(sessionId)) return null;
      if (!read.ok) return read.failure;
      const { sessionId: selected, revision } = read.value;
      if (selected === sessionId) return null;
      // A turn also raises the revision, so retry after a 409. Give up only if another client has changed the
      // selection: its choice wins.
      if (conflict && conflict.selected !== selected) break;
      const result = await cloud.select(sessionId, revision);
      if (result.ok) return null;
      if (result.failure.httpStatus !== 409) return result.failure;
      conflict = { failure: result.failure, selected };
    }
    return conflict?.failure ?? null;
  }

  return {
    shownSessionId,
    stayed,
    pending,

    /** Shows a session at once, and makes it the account's selection. */
    async select(sessionId: string): Promise<void> {
      made++;
      pending.value++;
      shownSessionId.value = sessionId;
      stayed.value = false;
      queue = queue.then(() => write(sessionId));
      failure = await queue;
      pending.value--;
      workspace.changed();
    },

    close(): void {
      closed = true;
    },
  };
}

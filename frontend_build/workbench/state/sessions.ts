/** Creates and renames sessions. Both happen only when the user asks. */

import type { Cloud } from "../api/cloud.ts";
import type { Session, Workspace } from "../api/shapes.ts";
import type { Platform } from "./platform.ts";
import type { WorkspaceState } from "./workspace.ts";
import { createWrites } from "./writes.ts";

export function openSessions(
  platform: Platform,
  cloud: Cloud,
  workspace: WorkspaceState,
  created: (sessionId: string) => void,
) {
  /**
   * The session ids that this tab has tried to create. A request that the user has abandoned can still arrive
   * and select its session.
   */
  const askedFor = new Set<string | null>();

  function reread(): void {
    workspace.changed();
    void workspace.list.refresh();
  }

  const creations = createWrites<{ profile: string | null }, string | null>(platform, {
    idPrefix: "ses",
    send({ id, intent }) {
      askedFor.add(id);
      return cloud.createSession(id, intent.profile);
    },
    changed({ id, state, value }) {
      if (state === "confirmed") {
        askedFor.delete(id);
        created(value ?? id);
      }
      reread();
    },
  });
  const renames = createWrites<{ sessionId: string; title: string }, null>(platform, {
    idPrefix: "rename",
    send: ({ intent }) => cloud.renameSession(intent.sessionId, intent.title),
    changed: reread,
  });

  // Creating a session selects it, so the workspace can confirm a creation even while the list cannot be
  // read.
  workspace.observe(creations.observer<Workspace>(({ id }, { sessionId }) => sessionId === id || undefined));
  workspace.list.observe(creations.observer<Session[]>(({ id }, all) => all.some((one) => one.id === id)));
  workspace.list.observe(
    renames.observer<Session[]>(({ intent: { sessionId, title } }, all) =>
      all.some((one) => one.id === sessionId && one.title === title),
    ),
  );

  return { creations, renames, wasCreatedHere: (sessionId: string | null) => askedFor.delete(sessionId) };
}

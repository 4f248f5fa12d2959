/** The account's workspace and agent sessions. cloud-api is the authority; this is its latest word. */

import { batch, computed, signal } from "@preact/signals";
import type { Cloud } from "../api/cloud.ts";
import type { Session, Workspace } from "../api/shapes.ts";
import type { Failure } from "../core/index.ts";
import { newId, type Platform } from "./platform.ts";
import { startRefresher } from "./refresher.ts";

/** Other tabs nudge this one, so the pause only bounds how late a change by the CLI shows. */
const PAUSE_MS = 2500;
const NUDGE = "hwlab.v1.workspace-changed";

export type WorkspaceEvents = Readonly<{
  /** The workspace was read, changed or not. */
  synced(): void;
  /** It could be read again, after a time when it could not. */
  recovered(): void;
  /** Someone else changed which session is selected. */
  movedElsewhere(): void;
  /** The cookie is now another user's. */
  foreign(): void;
}>;

export function openWorkspace(platform: Platform, cloud: Cloud, actorId: string, events: WorkspaceEvents) {
  const current = signal<Workspace | null>(null);
  const sessions = signal<readonly Session[]>([]);
  const failure = signal<Failure | null>(null);
  let listedAt: number | null = null;
  let ownChanges = 0;
  let unconfirmedId: string | null = null;

  async function load(): Promise<void> {
    const answer = await cloud.workspace();
    if (answer.ok && failure.value) events.recovered();
    failure.value = answer.ok ? null : answer.failure;
    if (!answer.ok) return;
    const next = answer.value;
    if ((next.ownerId ?? actorId) !== actorId) return events.foreign();
    const listed = next.revision === listedAt ? null : await cloud.sessions();
    const before = current.value;
    batch(() => {
      if (listed?.ok) {
        sessions.value = listed.value;
        listedAt = next.revision;
      }
      if (JSON.stringify(next.raw) !== JSON.stringify(before?.raw)) current.value = next;
      if (before?.sessionId && before.sessionId !== next.sessionId && ownChanges === 0)
        events.movedElsewhere();
      events.synced();
    });
  }

  const refresher = startRefresher(platform, load, () => PAUSE_MS);
  const stopWatching = platform.store.watch((key) => {
    if (key === NUDGE) void refresher.refresh();
  });

  /** After a write: reads the result, here and in the other tabs. */
  function changed(): Promise<void> {
    platform.store.set(NUDGE, newId("at"));
    return refresher.refresh();
  }

  async function change(write: () => Promise<Failure | null>): Promise<Failure | null> {
    ownChanges++;
    const refusal = await write();
    await changed();
    ownChanges--;
    return refusal;
  }

  async function trySelect(sessionId: string, retries: number): Promise<Failure | null> {
    const seen = current.value;
    const answer = await cloud.select(sessionId, seen?.revision ?? 0);
    if (answer.ok) return null;
    if (answer.failure.httpStatus !== 409) return answer.failure;
    await refresher.refresh();
    if (current.value?.sessionId === sessionId) return null;
    // A turn raises the revision too. Only someone else's choice of session is a conflict, and it stands.
    const sameChoice = current.value?.sessionId === seen?.sessionId;
    return sameChoice && retries > 0 ? trySelect(sessionId, retries - 1) : answer.failure;
  }

  return {
    current,
    sessions,
    failure,
    selected: computed(() => sessions.value.find(({ id }) => id === current.value?.sessionId)),
    refresh: refresher.refresh,
    changed,

    async select(sessionId: string): Promise<Failure | null> {
      if (!current.value) await refresher.refresh();
      if (current.value?.sessionId === sessionId) return null;
      return change(() => trySelect(sessionId, 2));
    },

    create: (profile: string | null) =>
      change(async () => {
        // If the answer is lost, trying again with the same id makes no second session.
        const id = unconfirmedId ?? newId("ses");
        const answer = await cloud.createSession(id, profile);
        unconfirmedId = answer.ok || wasRefused(answer.failure) ? null : id;
        return answer.ok ? null : answer.failure;
      }),

    rename: (sessionId: string, title: string) =>
      change(async () => {
        const answer = await cloud.renameSession(sessionId, title);
        // A title is no part of the workspace, so its revision need not tell.
        listedAt = null;
        return answer.ok ? null : answer.failure;
      }),

    close(): void {
      refresher.stop();
      stopWatching();
    },
  };
}

/** True when a request surely had no effect. After any other failure, it may or may not have arrived. */
export function wasRefused({ httpStatus, source }: Failure): boolean {
  return source !== "client" && httpStatus !== null && httpStatus >= 400 && httpStatus < 500;
}

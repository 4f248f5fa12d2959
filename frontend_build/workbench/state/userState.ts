/** All state of one signed-in user. This module creates the parts of that state and connects their events. */

import { batch, computed, effect, type ReadonlySignal, signal, untracked } from "@preact/signals";
import { failure as failed } from "../core/failures.ts";
import type { Failure } from "../core/index.ts";
import type { ApiClient } from "./apiClient.ts";
import { openCancels } from "./cancels.ts";
import { openComposer } from "./composer.ts";
import { isBlank, openDrafts } from "./drafts.ts";
import { openJournal } from "./journal.ts";
import { openKeys } from "./keys.ts";
import { ID_CONFLICT, openOutbox } from "./outbox.ts";
import type { Platform } from "./platform.ts";
import { openPods } from "./pods.ts";
import { openSeenSessions } from "./seenSessions.ts";
import { openSelection } from "./selection.ts";
import { openSessions } from "./sessions.ts";
import { isOver, openTraces, type Trace } from "./traces.ts";
import { groupTurns, hasEndedReply } from "./turns.ts";
import { openUserStorage } from "./userStorage.ts";
import { openWorkspace } from "./workspace.ts";
import { isExpected, isOpen } from "./writes.ts";

/** A one-off notice, shown above the composer until the user's next action. */
export type Alert = Readonly<
  | { type: "moved" | "carried" | "arrived"; sessionId: string | null }
  | { type: "failure"; sessionId: string | null; failure: Failure; during: "send" | "select" }
>;
export type UserState = ReturnType<typeof openUserState>;

/**
 * For this long after the last key, the tab does not follow a change of selection, even if the composer is
 * empty: the user may have deleted the text to retype it.
 */
const RETYPING_MS = 3000;
/**
 * The minimum time between catch-ups (re-reads after the connection returns). If one route fails and another
 * works, each catch-up would otherwise trigger the next at once.
 */
const CATCH_UP_PAUSE_MS = 2000;

const NOT_RUNNING = ["turn_not_running", "turn_not_started"];

export function openUserState(
  platform: Platform,
  apiClient: ApiClient,
  actorId: string,
  windowMs: ReadonlySignal<number>,
) {
  const { cloud } = apiClient;
  const userStorage = openUserStorage(platform, actorId);
  const drafts = openDrafts(userStorage);
  const seen = openSeenSessions(userStorage, apiClient.serverNow);
  const workspace = openWorkspace(platform, apiClient, actorId, seen.all);
  const alert = signal<Alert | null>(null);
  /** The turn that ended most recently. Cleared when the user comes back to the page. */
  const unseenEnd = signal<Trace | null>(null);
  /**
   * A turn that cloud-api reported as not running, in response to a steer or a cancel. This overrides the
   * turn's result.
   */
  const reportedNotRunning = signal<string | null>(null);
  let typedAt = Number.NEGATIVE_INFINITY;
  let nextCatchUpAt = 0;

  const sessions = openSessions(platform, cloud, workspace, (sessionId) => {
    // If the current session can never accept its draft, move the draft to the new session.
    void select(sessionId, composer.blocker.value !== null && !composer.policy.value.canRetry);
  });

  const selection = openSelection(cloud, workspace, {
    stays: (id) => hasUnsentWork(id) || platform.uptime() - typedAt < RETYPING_MS,
    followed(from, failure) {
      const sessionId = shownSessionId.value;
      if (adoptSessionlessDraft(sessionId)) return;
      if (failure) alert.value = { type: "failure", sessionId, failure, during: "select" };
      else if (from !== null && !sessions.wasCreatedHere(sessionId))
        alert.value = { type: "moved", sessionId };
    },
  });
  const { shownSessionId } = selection;

  const outbox = openOutbox(platform, cloud, userStorage, {
    changed(message) {
      const { mode, sessionId, text } = message.intent;
      // cloud-api may have given the turn an id of its own.
      const traceId = (mode === "turn" && message.value) || message.intent.traceId;
      const draft = drafts.get(sessionId);
      journal.track(message, traceId);
      if (!message.missing) workspace.changed();
      if (message.state !== "confirmed") return;
      if (mode === "turn" && "value" in message) traces.started(traceId);
      if (mode === "turn") cancels.turnArrived({ sessionId, traceId }, message.id);
      if (traceId !== message.intent.traceId) outbox.discard(message);
      if (draft.replaces !== message.id) return;
      if (draft.text === text || isBlank(draft.text)) {
        drafts.set(sessionId, { text: "" });
        alert.value = { type: "arrived", sessionId };
      } else drafts.change(sessionId, { arrived: true });
    },
    removedElsewhere: (message) => composer.keepUntilRead(message),
    resent: ({ id }) => cancels.forget(id),
    returned({ id, intent: { mode, sessionId, traceId, text } }, failure) {
      if (mode === "steer" && failure.httpStatus && NOT_RUNNING.includes(failure.code))
        reportedNotRunning.value = traceId;
      if (drafts.get(sessionId).replaces !== id) drafts.restore(sessionId, { text });
      if (failure.code === ID_CONFLICT) drafts.change(sessionId, { arrived: true });
      alert.value = { type: "failure", sessionId, failure, during: "send" };
    },
  });
  workspace.observeConversations(outbox.observer);
  const journal = openJournal(platform, apiClient, userStorage, workspace);
  const cancels = openCancels(
    platform,
    cloud,
    userStorage,
    workspace,
    outbox,
    (traceId) => (reportedNotRunning.value = traceId),
  );

  const traces = openTraces(platform, apiClient.send, windowMs, {
    ended(trace) {
      unseenEnd.value = trace;
    },
    gaveUp({ id }, failure) {
      if (shownSessionId.value && id === composer.activeTraceId.value)
        journal.lostTrace(shownSessionId.value, id, failure);
    },
  });

  const composer = openComposer({ shownSessionId, workspace, drafts, outbox, traces, lastResult });
  const conversation = computed(() => workspace.conversationOf(shownSessionId.value));
  const messages = computed(() => (conversation.value ? journal.messagesOf(shownSessionId.value) : []));
  const entries = computed(() => groupTurns(messages.value, composer.activeTraceId.value));
  const lastTurn = computed(() => entries.value.findLast((entry) => entry.type === "turn"));
  const pods = openPods(platform, cloud);
  const keys = openKeys(platform, cloud);

  workspace.observe(() => () => {
    outbox.expire();
    // Some dialects write no reply message. There, a session that has a last turn and no running turn shows
    // that all its turns have ended.
    const idle = conversation.value?.session.lastTraceId && !composer.activeTraceId.value;
    for (const entry of entries.value) if (hasEndedReply(entry) || idle) traces.expectEnd(entry.key);
  });

  const stops = [
    effect(() => {
      const unsettled = [...outbox.items.value, ...cancels.items.value.filter(isOpen)].filter(
        (write) => isExpected(write) || cancels.isDeferred(write.id),
      );
      const ids = [shownSessionId.value, ...unsettled.map(({ intent }) => intent.sessionId)];
      workspace.keep([...new Set(ids)].filter((id) => id !== null));
    }),
    // Traces are large, so drop those of the previous session when the tab shows another.
    shownSessionId.subscribe(() => traces.keepOnly((id) => entries.value.some((entry) => entry.key === id))),
    effect(() => {
      const ids = [lastTurn.value?.traceId, composer.activeTraceId.value];
      untracked(() => {
        for (const id of ids) if (id) traces.follow(id);
      });
    }),
    // Record the outcome of an ended turn whose reply message is missing or still a placeholder.
    effect(() => {
      const sessionId = shownSessionId.value;
      for (const entry of entries.value) {
        const trace = hasEndedReply(entry) ? undefined : traces.all.value.get(entry.key);
        const outcome = trace?.complete.value && trace.outcome.value;
        if (sessionId && outcome && isOver(trace))
          untracked(() => journal.ended(sessionId, entry.key, outcome));
      }
    }),
    effect(() => {
      const sessionId = conversation.value?.sessionId;
      const listed = workspace.list.value.value?.find(({ id }) => id === sessionId);
      if (sessionId && (apiClient.lacks("sessions") || (listed && !("title" in listed.raw))))
        seen.remember(sessionId, messages.value, composer.policy.value.sessionStatus);
    }),
    // A trace shows a turn's end before the workspace does, so refresh the workspace at once.
    computed(() => isOver(traces.all.value.get(composer.activeTraceId.value ?? ""))).subscribe((over) => {
      if (over) void workspace.refresh();
    }),
    computed(() => workspace.failure.value === null).subscribe((readable) => {
      for (const trace of traces.all.value.values()) if (readable && trace.lost.value) traces.reattach(trace);
    }),
    effect(() =>
      apiClient.isDown.value
        ? undefined
        : platform.setTimer(catchUp, Math.max(0, nextCatchUpAt - platform.uptime())),
    ),
  ];

  function lastResult(): unknown {
    const trace = traces.all.value.get(lastTurn.value?.key ?? "");
    const resultIsStale =
      hasEndedReply(lastTurn.value) ||
      trace?.lost.value?.httpStatus === 404 ||
      trace?.id === reportedNotRunning.value;
    return isOver(trace) || !resultIsStale ? trace?.result.value : null;
  }

  function catchUp(): void {
    nextCatchUpAt = platform.uptime() + CATCH_UP_PAUSE_MS;
    void apiClient.probeBackend();
    void workspace.refresh();
  }

  /** True if the session has a draft, or a message whose outcome is not known yet. */
  function hasUnsentWork(id: string | null): boolean {
    return (
      drafts.has(id) ||
      outbox.items.value.some((message) => message.intent.sessionId === id && isOpen(message))
    );
  }

  function adoptSessionlessDraft(sessionId: string | null): boolean {
    const moved = sessionId !== null && drafts.move(null, sessionId);
    if (moved) alert.value = { type: "carried", sessionId };
    return moved;
  }

  function select(sessionId: string, carry = false): Promise<void> {
    return batch(() => {
      if (alert.value?.sessionId !== sessionId || alert.value.type === "moved") alert.value = null;
      if (shownSessionId.value === null) adoptSessionlessDraft(sessionId);
      else if (carry || sessionId === composer.blocker.value?.resetSessionId)
        drafts.move(shownSessionId.value, sessionId);
      typedAt = Number.NEGATIVE_INFINITY;
      return selection.select(sessionId);
    });
  }

  async function submit(): Promise<void> {
    const [sessionId, text] = [shownSessionId.value, composer.text.value];
    if (!drafts.has(sessionId)) return;
    if (!composer.ready.value) await workspace.refresh();
    // Another tab on this session may have sent the same draft a moment ago.
    drafts.reload();
    outbox.reload();
    if (shownSessionId.value !== sessionId || composer.text.value !== text) return;
    const failure = composer.ready.value
      ? composer.submit()
      : (workspace.failureOf(sessionId) ??
        workspace.failure.value ??
        failed("connection", "connection_lost"));
    alert.value = failure && { type: "failure", sessionId, failure, during: "send" };
    if (failure || !sessionId) return;
    typedAt = Number.NEGATIVE_INFINITY;
    traces.activity();
    void selection.select(sessionId);
  }

  return {
    workspace,
    selection,
    shownSessionId,
    sessions,
    drafts,
    composer,
    outbox,
    cancels,
    traces,
    pods,
    keys,
    alert,
    unseenEnd,
    conversation,
    entries,
    lastTurn,
    /** True if part of the conversation on screen is stored only in this browser. */
    localOnly: computed(() => journal.isLocalOnly(shownSessionId.value)),
    policy: composer.policy,
    /** The session list's entry for the session on screen. */
    session: computed(() => workspace.listed(shownSessionId.value)),
    /** The cancel write of the running turn, if there is one. */
    canceling: computed(() => cancels.of(composer.runningTraceId.value)),
    select: (sessionId: string) => select(sessionId),
    submit,
    hasUnsentWork,

    /**
     * After a reload, shows the tab's previous session if it has unsent work. The account's selection is not
     * changed.
     */
    reopen(sessionId: string): void {
      adoptSessionlessDraft(sessionId);
      if (hasUnsentWork(sessionId)) shownSessionId.value = sessionId;
    },

    type(text: string): void {
      typedAt = platform.uptime();
      composer.type(text);
      traces.activity();
    },

    cancel(): void {
      const [sessionId, traceId] = [shownSessionId.value, composer.runningTraceId.value];
      if (sessionId && traceId) cancels.cancel({ sessionId, traceId });
    },

    resume(): void {
      composer.resume();
      alert.value = null;
    },

    /** Call when the page unloads. Queued steers would never be sent, so they return to the composer. */
    leave: () => outbox.withdraw(failed("connection", "connection_lost")),

    close(): void {
      for (const stop of stops) stop();
      for (const part of [outbox, journal, seen, cancels, selection, drafts, workspace, traces, pods, keys])
        part.close();
    },
  };
}

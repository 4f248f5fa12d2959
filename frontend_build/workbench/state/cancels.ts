/**
 * Cancels turns. A cancel may stop real hardware, so it is never queued behind another write, and every press
 * is sent.
 *
 * A cancel can reach cloud-api before the turn that it cancels. So the cancel of an unconfirmed turn is also
 * stored (deferred), and any page that later sees the turn arrive sends the cancel again.
 */

import { signal } from "@preact/signals";
import type { Cloud } from "../api/cloud.ts";
import type { Conversation } from "../api/shapes.ts";
import { failure } from "../core/failures.ts";
import { composerPolicy } from "../core/index.ts";
import type { Outbox } from "./outbox.ts";
import type { Platform } from "./platform.ts";
import type { UserStorage } from "./userStorage.ts";
import type { WorkspaceState } from "./workspace.ts";
import { createWrites, isOpen } from "./writes.ts";

type Target = Readonly<{ sessionId: string; traceId: string }>;

export function openCancels(
  platform: Platform,
  cloud: Cloud,
  userStorage: UserStorage,
  workspace: WorkspaceState,
  outbox: Outbox,
  /** Called when cloud-api responds that the turn is not running. */
  notRunning: (traceId: string) => void,
) {
  /** The trace ids of the turns to cancel as soon as they arrive. */
  const deferred = signal(userStorage.all("cancels"));
  const isDeferred = (traceId: string) => deferred.value.includes(traceId);
  const turnOf = (traceId: string) => outbox.items.peek().find(({ id }) => id === traceId);

  const writes = createWrites<Target, null>(platform, {
    idPrefix: "cancel",
    subject: ({ traceId }) => traceId,
    changed: workspace.changed,

    async send({ intent: { traceId } }) {
      // Two errors count as success: the turn has already ended, or it has not arrived and a deferred cancel
      // will stop it later.
      const harmless = ["turn_not_running", isDeferred(traceId) && "trace_not_found"];
      const result = await cloud.cancel(traceId);
      if (!result.ok && result.failure.code === "turn_not_running") notRunning(traceId);
      return !result.ok && harmless.includes(result.failure.code) ? { ok: true, value: null } : result;
    },
  });

  const of = (traceId: string | null) =>
    writes.items.value.findLast(({ intent }) => intent.traceId === traceId);

  function reload(): void {
    deferred.value = userStorage.all("cancels");
  }

  /** Removes a turn's deferred cancel and its cancel writes. */
  function forget(traceId: string): void {
    userStorage.remove(`cancels/${traceId}`);
    reload();
    for (const write of writes.items.peek()) if (write.intent.traceId === traceId) writes.discard(write);
  }

  function turnArrived(target: Target, sentAs = target.traceId): void {
    if (!userStorage.get(`cancels/${sentAs}`)) return;
    forget(sentAs);
    void writes.start(target);
  }

  workspace.observeConversations(() => ({ sessionId, session }) => {
    const traceId = composerPolicy({ session }).targetTraceId;
    if (sessionId && traceId) turnArrived({ sessionId, traceId });
  });
  workspace.observeConversations(
    writes.observer<Conversation>(({ intent: { sessionId, traceId } }, { session, sessionId: read }) =>
      // A session with no `lastTraceId` proves nothing: this cloud-api may not report turns at all.
      read !== sessionId || turnOf(traceId) || !session.lastTraceId
        ? undefined
        : composerPolicy({ session }).targetTraceId !== traceId,
    ),
  );

  return {
    items: writes.items,
    of,
    isDeferred,
    turnArrived,
    forget,
    close: userStorage.watch("cancels", reload),

    cancel(target: Target): void {
      const { traceId } = target;
      const [turn, earlier] = [turnOf(traceId), of(traceId)];
      outbox.withdraw(failure("rejected", "cancel_requested"), traceId);
      if (turn && isOpen(turn)) userStorage.set(`cancels/${traceId}`, traceId);
      reload();
      if (earlier && isOpen(earlier)) writes.retry(earlier);
      else void writes.start(target);
    },
  };
}

/** Cancel is the stop button for hardware: it waits behind nothing, and every press is sent. */

import type { Cloud } from "../api/cloud.ts";
import type { Conversation } from "../api/shapes.ts";
import { failure } from "../core/failures.ts";
import { composerPolicy } from "../core/index.ts";
import type { Outbox } from "./outbox.ts";
import type { Platform } from "./platform.ts";
import type { WorkspaceState } from "./workspace.ts";
import { createWrites, isOpen } from "./writes.ts";

type Target = Readonly<{ sessionId: string; traceId: string }>;

export function openCancels(platform: Platform, cloud: Cloud, workspace: WorkspaceState, outbox: Outbox) {
  const turnOf = (traceId: string) => outbox.items.peek().find(({ id }) => id === traceId);

  const writes = createWrites<Target, null>(platform, {
    idPrefix: "cancel",
    subject: ({ traceId }) => traceId,
    changed: workspace.changed,

    async send(write) {
      const { traceId } = write.intent;
      const turn = turnOf(traceId);
      let result = await cloud.cancel(traceId);
      if (turn && !result.ok && result.failure.code === "trace_not_found") {
        // It overtook its turn, which must not run on however late it arrives, unless the user sends it again.
        const wasResent = () => (turnOf(traceId)?.attempt ?? 0) > turn.attempt;
        await outbox.until((all) => wasResent() || !all.some((one) => one.id === traceId && isOpen(one)));
        if (wasResent()) writes.discard(write);
        else result = await cloud.cancel(traceId);
      }
      // A turn that has ended meanwhile is what the user wanted.
      return !result.ok && result.failure.code === "turn_not_running" ? { ok: true, value: null } : result;
    },
  });

  workspace.observeConversations(
    writes.observer<Conversation>(({ intent: { sessionId, traceId } }, { session, sessionId: read }) =>
      read !== sessionId || turnOf(traceId)
        ? undefined
        : composerPolicy({ session }).targetTraceId !== traceId,
    ),
  );

  const of = (traceId: string | null) =>
    writes.items.value.findLast(({ intent }) => intent.traceId === traceId);

  return {
    of,
    cancel(target: Target): void {
      outbox.withdraw(failure("rejected", "cancel_requested"), target.traceId);
      const earlier = of(target.traceId);
      if (earlier && isOpen(earlier)) writes.retry(earlier);
      else void writes.start(target);
    },
  };
}

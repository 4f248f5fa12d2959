/** The composer of the session on screen: its text, what Enter would do with it, and doing that. */

import { batch, computed, type ReadonlySignal, signal } from "@preact/signals";
import { failure } from "../core/failures.ts";
import { composerPolicy, type Failure, submitRequest } from "../core/index.ts";
import type { Drafts } from "./drafts.ts";
import { type Outbox, timesSaid } from "./outbox.ts";
import type { Outgoing } from "./outboxStorage.ts";
import { newId } from "./platform.ts";
import { isOver, type Traces } from "./traces.ts";
import type { WorkspaceState } from "./workspace.ts";
import { isOpen } from "./writes.ts";

type Parts = Readonly<{
  shown: ReadonlySignal<string | null>;
  workspace: WorkspaceState;
  drafts: Drafts;
  outbox: Outbox;
  traces: Traces;
}>;

export function openComposer({ shown, workspace, drafts, outbox, traces }: Parts) {
  const text = computed(() => drafts.get(shown.value));
  const session = computed(() => workspace.sessionOf(shown.value));
  /** Enough is known of the session to say what Enter does. */
  const ready = computed(() => workspace.current.value !== null && (shown.value === null || !!session.value));
  const context = computed(() => ({
    workspace: workspace.current.value?.raw,
    session: session.value ?? { sessionId: shown.value },
  }));
  const outgoing = computed(() =>
    outbox.items.value.filter(({ intent }) => intent.sessionId === shown.value),
  );
  const activeTraceId = computed(() => composerPolicy(context.value).targetTraceId);
  /** The page knows of a turn's start and end a moment before the workspace does. */
  const runningTraceId = computed(() => {
    const starting = outgoing.value.findLast(({ intent, missing }) => intent.mode === "turn" && !missing);
    return [activeTraceId.value, starting?.id].find((id) => id && !isOver(traces.all.value.get(id))) ?? null;
  });
  const policy = computed(() => composerPolicy({ ...context.value, activeTraceId: runningTraceId.value }));
  /** The canceled turn after which the user chose to go on in the same session. */
  const resumedAfter = signal<string | null>(null);
  const lastTurnKey = () => `${shown.value} ${session.value?.lastTraceId}`;
  /** The turn that was running, or null, when the text in the composer was begun. */
  const typedFor = signal<string | null | undefined>(undefined);
  /** A turn has ended or begun since, so Enter would not do what the text was written for. */
  const overtaken = computed(() => typedFor.value !== undefined && typedFor.value !== runningTraceId.value);

  function request(message: string, id: string, activeTraceId = runningTraceId.value) {
    const retry = resumedAfter.value === lastTurnKey();
    return submitRequest({ ...context.value, activeTraceId, message, traceId: id, retry });
  }

  /** Why a message could not be sent now, whatever it said. */
  const blocker = computed(() => {
    const built = request("any", "any");
    return built.ok || !ready.value ? null : built.failure;
  });

  function forgetTarget(): void {
    typedFor.value = undefined;
  }

  /** A message whose outcome is unknown keeps its id, whether it was edited or typed again. */
  function resend(earlier: Outgoing, message: string): void {
    const { intent } = earlier;
    const request = { ...intent.request, body: { ...intent.request.body, message } };
    const edited = intent.edited || message !== intent.text;
    outbox.retry(earlier, { ...intent, text: message, request, editing: false, edited });
  }

  function send(message: string): Failure | null {
    const [sessionId, id] = [shown.value, newId("trc")];
    const unknown = outgoing.value.filter(({ state }) => state === "unknown");
    const earlier = unknown.find(({ intent }) => intent.editing || intent.text === message);
    const built = request(message, id);
    if (!built.ok || !sessionId) return built.ok ? null : built.failure;
    if (earlier) resend(earlier, message);
    else if (overtaken.value)
      return failure("rejected", typedFor.value ? "turn_not_running" : "turn_in_progress");
    else {
      const order = {
        mode: built.mode,
        sessionId,
        traceId: built.traceId,
        text: message,
        request: built.request,
      };
      const same = outgoing.value.filter(({ intent }) => intent.mode === "steer" && intent.text === message);
      const said = timesSaid(workspace.conversationOf(sessionId)?.messages ?? [], order);
      void outbox.start({ ...order, earlier: said + same.length }, id);
    }
    drafts.set(sessionId, "");
    return null;
  }

  const blank = computed(() => !/\S/.test(text.value));
  const stops = [shown.subscribe(forgetTarget), blank.subscribe((isBlank) => isBlank && forgetTarget())];

  return {
    text,
    ready,
    outgoing,
    activeTraceId,
    runningTraceId,
    /** cloud-api is known to have the turn. While it is only on its way, Enter steers it all the same. */
    running: computed(() => {
      const id = runningTraceId.value;
      return id !== null && !outgoing.value.some((message) => message.id === id && isOpen(message));
    }),
    policy,
    blocker,
    overtaken,
    forgetTarget,

    type(value: string): void {
      batch(() => {
        drafts.set(shown.value, value);
        if (!blank.value && ready.value && typedFor.value === undefined)
          typedFor.value = runningTraceId.value;
      });
    },

    /** Sends the text exactly as it was typed. On a failure it stays, and Enter does what the page now shows. */
    submit: () =>
      batch(() => {
        const refusal = send(text.value);
        forgetTarget();
        return refusal;
      }),

    resume(): void {
      resumedAfter.value = lastTurnKey();
      forgetTarget();
    },

    close(): void {
      for (const stop of stops) stop();
    },
  };
}

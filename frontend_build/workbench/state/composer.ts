/** The composer of the session on screen: its text, what Enter would do with the text, and sending it. */

import { batch, computed, type ReadonlySignal, signal } from "@preact/signals";
import { failure } from "../core/failures.ts";
import { composerPolicy, type Failure, sessionAfter, submitRequest } from "../core/index.ts";
import type { Draft, Drafts } from "./drafts.ts";
import { ID_CONFLICT, type Outbox } from "./outbox.ts";
import type { Outgoing } from "./outboxStorage.ts";
import { newId } from "./platform.ts";
import { isOver, type Traces } from "./traces.ts";
import type { WorkspaceState } from "./workspace.ts";
import { isExpected, isOpen } from "./writes.ts";

type Parts = Readonly<{
  shownSessionId: ReadonlySignal<string | null>;
  workspace: WorkspaceState;
  drafts: Drafts;
  outbox: Outbox;
  traces: Traces;
  /** The result of the session's last turn, which may be more up to date than the workspace. */
  lastResult(): unknown;
}>;

export const EDIT_BLOCKED = "edit_blocked";

export function openComposer({ shownSessionId, workspace, drafts, outbox, traces, lastResult }: Parts) {
  const draft = computed(() => drafts.get(shownSessionId.value));
  const session = computed(() => workspace.sessionOf(shownSessionId.value));
  /** True once enough of the session has loaded to decide what Enter does. */
  const ready = computed(
    () => workspace.current.value !== null && (shownSessionId.value === null || !!session.value),
  );
  const named = computed(() => ({
    workspace: workspace.current.value?.raw,
    session: session.value ?? { sessionId: shownSessionId.value },
  }));
  const context = computed(() => ({
    ...named.value,
    session: sessionAfter(named.value.session, lastResult()),
  }));
  const outgoing = computed(() =>
    outbox.items.value.filter(({ intent }) => intent.sessionId === shownSessionId.value),
  );
  /**
   * A turn that another tab has read, and so removed from the shared outbox. It counts as starting until this
   * tab has read the session too. Otherwise Enter would start a second turn in between.
   */
  const unread = signal<Outgoing | null>(null);
  workspace.observeConversations(() => {
    const before = unread.peek();
    return ({ sessionId }) => {
      if (before === unread.peek() && sessionId === before?.intent.sessionId) unread.value = null;
    };
  });
  const startsTurn = (message: Outgoing | null) =>
    message?.intent.sessionId === shownSessionId.value &&
    message.intent.mode === "turn" &&
    isExpected(message);
  const activeTraceId = computed(() => composerPolicy(named.value).targetTraceId);
  /**
   * The turn that is running. The outbox and the traces show a turn's start and end shortly before the
   * workspace does.
   */
  const runningTraceId = computed(() => {
    const starting = [unread.value, ...outgoing.value].findLast(startsTurn);
    return (
      [activeTraceId.value, starting?.id, composerPolicy(context.value).targetTraceId].find(
        (id) => id && !isOver(traces.all.value.get(id)),
      ) ?? null
    );
  });
  const policy = computed(() => composerPolicy({ ...context.value, activeTraceId: runningTraceId.value }));
  /** Identifies the canceled turn after which the user chose to continue in the same session. */
  const resumedAfter = signal<string | null>(null);
  const lastTurnKey = () => `${shownSessionId.value} ${session.value?.lastTraceId}`;
  const editing = computed(() =>
    outgoing.value.find((one) => one.id === draft.value.replaces && isOpen(one)),
  );
  /**
   * True if the edit cannot be sent under the original message's id. It is never sent under a new id, because
   * both versions could then run.
   */
  const editBlocked = computed(() => !!editing.value && !canResend(editing.value));
  /**
   * A turn has ended or begun since the user started typing, so Enter would start a turn instead of steering,
   * or the reverse.
   */
  const turnChanged = computed(() => ![undefined, runningTraceId.value].includes(draft.value.target));

  function request(message: string, id: string, activeTraceId = runningTraceId.value) {
    const retry = resumedAfter.value === lastTurnKey();
    return submitRequest({ ...context.value, activeTraceId, message, traceId: id, retry });
  }

  /** Why no message can be sent now, whatever its text. Null if sending is possible. */
  const blocker = computed(() => {
    const built = request("any", "any");
    return built.ok || !ready.value ? null : built.failure;
  });

  /**
   * True if the message's outcome is unknown and it still fits the session: a turn needs no other turn to be
   * running, and a steer needs its own turn to be running.
   */
  function canResend({ id, intent, state }: Outgoing): boolean {
    const running = runningTraceId.value;
    if (state !== "unknown") return false;
    return intent.mode === "turn" ? running === null || running === id : running === intent.traceId;
  }

  function send(sessionId: string | null, { text, target, arrived }: Draft): Failure | null {
    if (blocker.value || !sessionId) return blocker.value;
    if (arrived) return failure("rejected", ID_CONFLICT);
    if (editBlocked.value) return failure("rejected", EDIT_BLOCKED);
    if (turnChanged.value) {
      const ended = outgoing.value.some(({ id }) => id === target) ? "turn_not_started" : "turn_not_running";
      return failure("rejected", target ? ended : "turn_in_progress");
    }
    // A message whose outcome is unknown keeps its id, whether it was edited or typed again.
    const repeated =
      editing.value ?? outgoing.value.find((one) => canResend(one) && one.intent.text === text);
    const id = repeated?.id ?? newId("trc");
    const built = request(text, id, repeated?.intent.mode === "turn" ? null : runningTraceId.value);
    if (!built.ok) return built.failure;
    const intent = { mode: built.mode, sessionId, traceId: built.traceId, text, request: built.request };
    outbox.send(id, intent, workspace.conversationOf(sessionId)?.messages ?? []);
    return null;
  }

  /**
   * A message can be edited only after a later read has found it missing. Only one can be edited at a time,
   * because the draft takes over its id.
   */
  const canEdit = ({ missing }: Outgoing) => missing && !editing.value;

  return {
    text: computed(() => draft.value.text),
    blank: computed(() => !drafts.has(shownSessionId.value)),
    originalArrived: computed(() => draft.value.arrived === true),
    ready,
    outgoing,
    editing,
    editBlocked,
    activeTraceId,
    runningTraceId,
    /** True once cloud-api is known to have the running turn. Enter steers the turn even before that. */
    running: computed(() => {
      const id = runningTraceId.value;
      return id !== null && !outgoing.value.some((message) => message.id === id && isOpen(message));
    }),
    policy,
    blocker,
    turnChanged,
    canEdit,
    canResend,

    keepUntilRead(message: Outgoing): void {
      if (startsTurn(message)) unread.value = message;
    },

    type(text: string): void {
      const { target = ready.value ? runningTraceId.value : undefined } = draft.value;
      drafts.change(shownSessionId.value, { text, target });
    },

    /**
     * Sends the text exactly as typed. If that is refused, the text stays and the draft is retargeted, so the
     * next Enter does what the hint shows.
     */
    submit: () =>
      batch(() => {
        const refusal = send(shownSessionId.value, draft.value);
        drafts.set(
          shownSessionId.value,
          refusal ? { ...draft.value, target: runningTraceId.value } : { text: "" },
        );
        return refusal;
      }),

    edit(message: Outgoing): void {
      const { mode, sessionId, traceId, text } = message.intent;
      if (canEdit(message))
        drafts.restore(sessionId, { text, target: mode === "steer" ? traceId : null, replaces: message.id });
    },

    stopEditing: () => drafts.change(shownSessionId.value, { replaces: undefined }),
    keepAsNew: () =>
      drafts.change(shownSessionId.value, { arrived: undefined, target: runningTraceId.value }),

    resume(): void {
      resumedAfter.value = lastTurnKey();
      drafts.change(shownSessionId.value, { target: null });
    },
  };
}

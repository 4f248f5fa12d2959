/** One signed-in user's work: it ties the workspace, the composer, the outbox and the traces together. */

import { batch, computed, effect, type ReadonlySignal, signal, untracked } from "@preact/signals";
import { composerPolicy, type Failure, submitRequest } from "../core/index.ts";
import { createDraft } from "./draft.ts";
import type { Link } from "./link.ts";
import { openNotes } from "./notes.ts";
import { type Outgoing, openOutbox, timesSaid } from "./outbox.ts";
import { newId, type Platform } from "./platform.ts";
import { openPods } from "./pods.ts";
import { openShelf } from "./shelf.ts";
import { isOver, openTraces, type Trace } from "./traces.ts";
import { groupTurns, NOTE_PREFIX } from "./turns.ts";
import { openWorkspace } from "./workspace.ts";

/** What the user is told above the composer, until their next action. */
export type Alert = Readonly<
  { type: "moved" | "held" } | { type: "failure"; failure: Failure; during: "send" | "cancel" | "select" }
>;
export type Desk = ReturnType<typeof openDesk>;

export function openDesk(platform: Platform, link: Link, actorId: string, windowMs: ReadonlySignal<number>) {
  const { cloud } = link;
  const shelf = openShelf(platform, actorId);
  const draft = createDraft(shelf);
  const notes = openNotes(cloud, shelf);
  const pods = openPods(platform, cloud);
  const alert = signal<Alert | null>(null);
  /** The turn that ended last, until the user has come back to the page. */
  const unseenEnd = signal<Trace | null>(null);
  /** The draft was begun in a session that someone else has since left. */
  let strayDraft = false;
  let closed = false;

  const workspace = openWorkspace(platform, cloud, actorId, {
    synced() {
      if (closed) return;
      if (workspace.current.value) outbox.reconcile(workspace.current.value);
      void notes.save().then((saved) => (saved ? workspace.changed() : undefined));
    },
    recovered() {
      for (const trace of traces.all.value.values()) if (trace.lost.value) traces.reattach(trace);
    },
    movedElsewhere() {
      alert.value = { type: "moved" };
      strayDraft = draft.text.value.trim() !== "";
    },
    foreign: () => link.challenges.value++,
  });

  function note(
    { id, sessionId, traceId, text }: Pick<Outgoing, "id" | "sessionId" | "traceId" | "text">,
    failure: Failure,
  ) {
    const noteId = NOTE_PREFIX + id;
    const saved = workspace.current.value?.messages.some((message) => message.id === noteId);
    if (!saved) notes.add({ id: noteId, sessionId, traceId, text, failure });
  }

  const outbox = openOutbox(cloud, shelf, platform.now, {
    accepted: () => void workspace.changed(),
    missing: note,
    refused(item, failure) {
      draft.restore(item.text);
      alert.value = { type: "failure", failure, during: "send" };
      if (failure.category !== "unauthenticated") note(item, failure);
      void workspace.refresh();
    },
  });

  const traces = openTraces(platform, link.send, windowMs, {
    ended(trace) {
      unseenEnd.value = trace;
      void workspace.refresh();
    },
    gaveUp({ id }, failure) {
      const sessionId = sessionKey.value;
      if (!sessionId || id !== activeTraceId.value || failure.category === "unauthenticated") return;
      note({ id: `${failure.category}_${id}`, sessionId, traceId: id, text: failure.message }, failure);
    },
  });

  const sessionKey = computed(() => workspace.current.value?.sessionId ?? null);
  const context = computed(() => ({
    workspace: workspace.current.value?.raw,
    session: workspace.selected.value?.raw,
  }));
  const outgoing = computed(() => outbox.items.value.filter((item) => item.sessionId === sessionKey.value));
  const activeTraceId = computed(() => composerPolicy(context.value).targetTraceId);
  /** The page knows of a turn's start and end a moment before the workspace does. */
  const runningTraceId = computed(() => {
    const starting = outgoing.value.find((item) => item.mode === "turn" && item.state !== "unconfirmed");
    const ids = [activeTraceId.value, starting?.traceId];
    return ids.find((id) => id && !isOver(traces.all.value.get(id))) ?? null;
  });
  /** The end of a turn has raised the revision, and the workspace here does not show it yet. */
  const behind = computed(() => isOver(traces.all.value.get(activeTraceId.value ?? "")));
  const catchUp = () => (behind.peek() ? workspace.refresh() : undefined);
  const policy = computed(() => composerPolicy({ ...context.value, activeTraceId: runningTraceId.value }));
  const entries = computed(() => groupTurns(workspace.current.value?.messages ?? [], activeTraceId.value));
  const lastTurn = computed(() => entries.value.findLast((entry) => entry.type === "turn"));
  /** The canceled turn after which the user chose to go on in the same session. */
  const resumedAfter = signal<string | null>(null);
  const request = (message: string, traceId: string) => {
    const retry = resumedAfter.value === (lastTurn.value?.key ?? "");
    return submitRequest({ ...context.value, activeTraceId: runningTraceId.value, message, traceId, retry });
  };
  /** Why a message could not be sent now, whatever it said. */
  const blocker = computed(() => {
    const built = request("any", "any");
    return built.ok || !workspace.current.value ? null : built.failure;
  });

  const stops = [
    // Traces are large, so those of a session that is left are let go.
    sessionKey.subscribe(() => traces.keepOnly((id) => entries.value.some((entry) => entry.key === id))),
    effect(() => {
      const ids = [lastTurn.value?.traceId, activeTraceId.value];
      untracked(() => {
        for (const id of ids) if (id) traces.follow(id);
      });
    }),
    behind.subscribe(catchUp),
    draft.text.subscribe((text) => {
      if (!text) strayDraft = false;
    }),
    link.broken.subscribe((broken) => {
      if (broken) return;
      void link.probeBackend();
      void workspace.refresh();
    }),
  ];

  async function report(during: "cancel" | "select", action: Promise<Failure | null>): Promise<void> {
    alert.value = null;
    const failure = await action;
    if (failure) alert.value = { type: "failure", failure, during };
  }

  return {
    draft,
    workspace,
    outbox,
    traces,
    pods,
    alert,
    unseenEnd,
    outgoing,
    policy,
    blocker,
    entries,
    lastTurn,

    type(text: string): void {
      draft.set(text);
      traces.activity();
    },

    async submit(): Promise<void> {
      if (!workspace.current.value) await workspace.refresh();
      const text = draft.text.value.trim();
      if (!text) return;
      // Someone who watches the keyboard has not seen the move, and a turn can flash a board.
      if (strayDraft) {
        strayDraft = false;
        alert.value = { type: "held" };
        return;
      }
      const known = workspace.current.value;
      const id = newId("trc");
      const built = request(text, id);
      if (!built.ok || !known?.sessionId) {
        const failure = known && !built.ok ? built.failure : workspace.failure.value;
        alert.value = failure && { type: "failure", failure, during: "send" };
        return;
      }
      const { sessionId, messages } = known;
      await batch(() => {
        const sent = outbox.send({
          id,
          mode: built.mode,
          sessionId,
          traceId: built.traceId,
          text,
          request: built.request,
          earlier: timesSaid(messages, built.traceId, text),
        });
        alert.value = null;
        draft.set("");
        traces.activity();
        return sent;
      });
    },

    async cancel(): Promise<void> {
      const traceId = runningTraceId.value;
      if (!traceId) return;
      await outbox.settled();
      const asked = cloud.cancel(traceId).then((answer) => (answer.ok ? null : answer.failure));
      // A turn that has ended meanwhile is what the user wanted.
      await report(
        "cancel",
        asked.then((failure) => (failure?.code === "turn_not_running" ? null : failure)),
      );
      await workspace.changed();
    },

    async select(sessionId: string): Promise<void> {
      await catchUp();
      strayDraft = false;
      await report("select", workspace.select(sessionId));
    },

    /** Only ever on the user's word: nothing else makes a session. */
    startSession(profile: string | null): Promise<Failure | null> {
      alert.value = null;
      strayDraft = false;
      return workspace.create(profile);
    },

    resume(): void {
      resumedAfter.value = lastTurn.value?.key ?? "";
      alert.value = null;
    },

    edit(item: Outgoing): void {
      draft.restore(item.text);
      outbox.remove(item);
    },

    close(): void {
      closed = true;
      for (const stop of stops) stop();
      for (const part of [draft, workspace, outbox, traces, pods]) part.close();
    },
  };
}

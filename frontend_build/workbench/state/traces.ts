/**
 * The traces on screen. The core's subscribeToTrace loads each one, whether its turn is running or has ended.
 */

import { batch, computed, effect, type ReadonlySignal, signal } from "@preact/signals";
import type { Send } from "../api/http.ts";
import {
  type Failure,
  fromResult,
  responseFailure,
  resultPath,
  type Subscription,
  subscribeToTrace,
  traceReader,
  turnOutcome,
} from "../core/index.ts";
import { fields } from "../core/json.ts";
import { hasEnded, resultStatus } from "../core/wire.ts";
import type { Platform } from "./platform.ts";
import { withTailJoining } from "./tail.ts";

export type Trace = ReturnType<typeof createTrace>;
export type Traces = ReturnType<typeof openTraces>;
export type TraceEvents = Readonly<{
  /** A turn that was seen running has ended. */
  ended(trace: Trace): void;
  gaveUp(trace: Trace, failure: Failure): void;
}>;

const ENDED_IDLE_TIMEOUT_MS = 3000;

function createTrace(id: string) {
  const raw = signal<unknown>(null);
  const result = signal<unknown>(null);
  const withNoise = signal(false);
  // Only an ended turn's result affects the rows, so a running turn's result must not cause them to be
  // rebuilt.
  const ending = computed(() => (hasEnded(resultStatus(fields(result.value))) ? result.value : null));
  const read = traceReader();
  const view = computed(() => {
    if (raw.value === null) return null;
    const trace = { ...fields(raw.value), ...fromResult(raw.value, ending.value) };
    return read(trace, { noise: withNoise.value });
  });
  return {
    id,
    raw,
    result,
    withNoise,
    view,
    outcome: computed(() =>
      (result.value ?? raw.value) === null ? null : turnOutcome({ result: result.value, trace: raw.value }),
    ),
    /** True once the turn has ended and polling has finished: no more data will arrive. */
    complete: signal(false),
    /** Why the page stopped polling. The turn itself may still be running. */
    lost: signal<Failure | null>(null),
  };
}

export const isOver = (trace: Trace | undefined) => hasEnded(trace?.outcome.value?.status ?? null);

export function openTraces(
  platform: Platform,
  send: Send,
  windowMs: ReadonlySignal<number>,
  events: TraceEvents,
) {
  const all = signal<ReadonlyMap<string, Trace>>(new Map());
  const subscriptions = new Map<string, Subscription>();
  /** For each trace: when its last byte arrived, and the idle timeout that `expectEnd` applies. */
  const waits = new WeakMap<Trace, { lastByteAt: number; limitMs: number }>();
  let shown: string | null = null;
  const settings = () => ({ hidden: platform.hidden.value, windowMs: windowMs.value });

  async function subscribe(trace: Trace): Promise<void> {
    let seenRunning = trace.outcome.peek() !== null && !isOver(trace);
    const wait = {
      lastByteAt: platform.uptime(),
      limitMs: waits.get(trace)?.limitMs ?? ENDED_IDLE_TIMEOUT_MS,
    };
    waits.set(trace, wait);
    const onResult = (result: unknown) => {
      trace.result.value = result;
      seenRunning ||= !isOver(trace);
    };
    let newest: unknown = null;
    const onTrace = async (raw: unknown) => {
      newest = raw;
      // Building and painting rows would delay a key press, most of all for a trace's first load.
      await platform.afterKeyPaint();
      trace.raw.value = newest;
    };
    const get = withTailJoining(trace.id, (path, onProgress) =>
      send({ method: "GET", path }, () => {
        wait.lastByteAt = platform.uptime();
        onProgress();
      }),
    );
    const ports = { now: platform.uptime, setTimer: platform.setTimer, get };
    const subscription = subscribeToTrace({ traceId: trace.id, ...settings(), onResult, onTrace }, ports);
    subscriptions.set(trace.id, subscription);
    const { reason, failure, trace: last } = await subscription.ended;
    if (reason === "stopped") return;
    subscriptions.delete(trace.id);
    batch(() => {
      trace.raw.value = last ?? trace.raw.value;
      trace.complete.value = failure === null;
      trace.lost.value = failure;
    });
    if (failure) events.gaveUp(trace, failure);
    else if (seenRunning) events.ended(trace);
  }

  function keepOnly(needed: (id: string) => boolean): void {
    const wanted = (id: string) => id === shown || needed(id);
    for (const id of all.peek().keys()) {
      if (wanted(id)) continue;
      subscriptions.get(id)?.stop();
      subscriptions.delete(id);
    }
    all.value = new Map([...all.peek()].filter(([id]) => wanted(id)));
  }

  function reattach(trace: Trace): void {
    if (subscriptions.has(trace.id)) return;
    trace.lost.value = null;
    void subscribe(trace);
  }

  function traceOf(id: string): Trace {
    const known = all.peek().get(id);
    if (known) return known;
    const trace = createTrace(id);
    all.value = new Map(all.peek()).set(id, trace);
    return trace;
  }

  function follow(id: string): void {
    const trace = traceOf(id);
    if (!trace.complete.peek() && !trace.lost.peek()) reattach(trace);
  }

  const stopConfiguring = effect(() => {
    const current = settings();
    for (const subscription of subscriptions.values()) subscription.configure(current);
  });

  return {
    all,
    keepOnly,
    reattach,
    follow,

    /** cloud-api has just accepted this turn. */
    started(id: string): void {
      traceOf(id).result.value ??= { traceId: id, status: "running" };
    },

    /**
     * Call when the conversation shows that this turn has ended. Restarts a poll that has been idle for too
     * long, instead of waiting for it to time out.
     */
    expectEnd(id: string): void {
      const trace = all.peek().get(id);
      const wait = trace && waits.get(trace);
      const waiting = subscriptions.has(id) || trace?.lost.peek()?.category === "inactivity";
      if (!wait || !waiting || platform.uptime() - wait.lastByteAt < wait.limitMs) return;
      // Double the timeout, so that a cloud-api that is only slow gets time to respond.
      wait.limitMs *= 2;
      subscriptions.get(id)?.stop();
      subscriptions.delete(id);
      reattach(trace);
    },

    /** Fetches an ended turn's result once, for its badges, without its far larger trace. */
    async fetchResult(id: string): Promise<void> {
      if (all.peek().has(id)) return;
      const trace = traceOf(id);
      const response = await send({ method: "GET", path: resultPath(id) }).response;
      if (response.status === 200 && !responseFailure(response)) trace.result.value ??= response.body;
    },

    /**
     * Follows a trace and keeps it loaded, whichever session is selected. Returns a function that releases
     * it.
     */
    show(id: string): () => void {
      shown = id;
      follow(id);
      return () => {
        if (shown === id) shown = null;
      };
    },

    activity(): void {
      for (const subscription of subscriptions.values()) subscription.activity();
    },

    close(): void {
      stopConfiguring();
      shown = null;
      keepOnly(() => false);
    },
  };
}

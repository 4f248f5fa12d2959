// Polls a turn, as a pure state machine: (state, event) -> (state, next action).
//
// The result is small and the trace can be megabytes, so each round requests the result, and requests the
// trace only if the result shows that it changed. Only one request is in flight at a time. The only timeout
// that ends the wait is the inactivity window.
import { finalText } from "./events.ts";
import { type Failure, failure, type HttpResponse, responseFailure } from "./failures.ts";
import { type Fields, fields, list, number, text } from "./json.ts";
import { hasEnded, resultPath, resultStatus, tracePath, turnStatus } from "./wire.ts";

export const DEFAULT_WINDOW_MS = 300_000;

const INTERVAL_MS = 1000;
const HIDDEN_INTERVAL_MS = 10_000;
/** The minimum pause after a slow round, which leaves bandwidth for the user's own requests. */
const MIN_PAUSE_MS = 100;
const MAX_BACKOFF_MS = 5000;
const MAX_RETRY_AFTER_MS = 60_000;
/** A request that is idle for this long is on a dead connection. It exceeds the tunnel's 60 s timeout. */
const STALL_MS = 75_000;
/**
 * A timer that fires this late means that the client was suspended. That time does not count as inactivity.
 */
const SUSPENDED_MS = 5000;
/**
 * After the turn has ended, a trace that lags or fails is requested at most this often. The result is then
 * delivered anyway.
 */
const LAST_TRACE_ATTEMPTS = 5;

export type Connection = "ok" | "retrying" | "lost";

type Target = "result" | "trace";

export type PollOptions = {
  traceId: string;
  now: number;
  /** The inactivity window: the wait ends after this long with no activity. Null means no limit. */
  windowMs?: number | null;
  intervalMs?: number | null;
  hidden?: boolean;
  /** False fetches the trace only once, when the turn has ended. */
  withTrace?: boolean;
};

export type PollState = Readonly<{
  traceId: string;
  windowMs: number | null;
  intervalMs: number;
  hidden: boolean;
  withTrace: boolean;
  connection: Connection;
  /**
   * The request in flight. If this becomes null before a response arrives, the caller must abort that
   * request.
   */
  pending: Target | null;
  turnEnded: boolean;
  /** The turn has completed but its result has no reply, so the reply must come from the trace. */
  needsReply: boolean;
  finished: PollAction | null;
  failures: number;
  /** The trace version that the last result reported, and the version of the last trace fetched. */
  announced: string | null;
  fetched: string | null;
  activeAt: number;
  heardAt: number;
  roundAt: number;
  dueAt: number;
  wakeAt: number;
}>;

export type PollEvent = { now: number } & (
  | { type: "wake" }
  | { type: "response"; response: HttpResponse }
  | { type: "activity" }
  | { type: "progress" }
  | { type: "settings"; hidden?: boolean; windowMs?: number | null }
);

export type PollAction =
  | { type: "request"; what: Target; path: string; wakeInMs: number }
  | { type: "wait"; wakeInMs: number }
  | { type: "done" }
  | { type: "failed"; failure: Failure };

export type PollStep = { state: PollState; accepted: Target | null; action: PollAction };

export function startPoll(options: PollOptions): PollStep {
  const { traceId, now } = options;
  const state: PollState = {
    traceId,
    windowMs: options.windowMs === undefined ? DEFAULT_WINDOW_MS : positive(options.windowMs),
    intervalMs: positive(options.intervalMs) ?? INTERVAL_MS,
    hidden: options.hidden === true,
    withTrace: options.withTrace !== false,
    connection: "ok",
    pending: null,
    turnEnded: false,
    needsReply: false,
    finished: null,
    failures: 0,
    announced: null,
    fetched: null,
    activeAt: now,
    heardAt: now,
    roundAt: now,
    dueAt: now,
    wakeAt: now,
  };
  return next(state, now);
}

export function stepPoll(before: PollState, event: PollEvent): PollStep {
  if (before.finished) return { state: before, accepted: null, action: before.finished };
  const { now } = event;
  const suspended = event.type === "wake" && now - before.wakeAt > SUSPENDED_MS;
  const state = suspended ? { ...before, activeAt: now } : before;
  switch (event.type) {
    case "wake":
      return next(state, now);
    case "activity":
      return next({ ...state, activeAt: now }, now);
    case "progress":
      return next({ ...state, activeAt: now, heardAt: now }, now);
    case "settings": {
      const hidden = event.hidden ?? state.hidden;
      const windowMs = event.windowMs === undefined ? state.windowMs : positive(event.windowMs);
      const dueAt = state.hidden && !hidden && state.failures === 0 ? now : state.dueAt;
      const activeAt = windowMs === state.windowMs ? state.activeAt : now;
      return next({ ...state, hidden, windowMs, dueAt, activeAt }, now);
    }
    case "response":
      return state.pending === null ? next(state, now) : onResponse(state, event.response, now);
  }
}

function onResponse(state: PollState, response: HttpResponse, now: number): PollStep {
  const problem = responseFailure(response);
  if (problem) return onFailure(state, problem, response, now);
  const received: PollState = { ...state, pending: null, connection: "ok", activeAt: now };
  if (state.pending === "trace") {
    const lags =
      state.needsReply && ["running", "missing"].includes(turnStatus(fields(response.body).status) ?? "");
    if (lags && state.failures + 1 < LAST_TRACE_ATTEMPTS)
      return {
        ...next(
          { ...received, failures: state.failures + 1, dueAt: now + withinWindow(state, backoff(state)) },
          now,
        ),
        accepted: "trace",
      };
    const step = state.turnEnded
      ? finish(received, { type: "done" })
      : scheduleNextRound({ ...received, fetched: state.announced }, now);
    return { ...step, accepted: "trace" };
  }
  const result = fields(response.body);
  const status = resultStatus(result);
  const turnEnded = hasEnded(status);
  const needsReply = status === "completed" && finalText(result) === null;
  const announced = traceVersion(fields(result.runnerTrace));
  const changed = state.withTrace && (announced === null || announced !== state.fetched);
  const known = { ...received, turnEnded, needsReply, announced, failures: turnEnded ? 0 : state.failures };
  return {
    ...(turnEnded || changed ? request(known, "trace", now) : scheduleNextRound(known, now)),
    accepted: "result",
  };
}

/**
 * A string that changes when the trace does. Null if the result has no such data; the trace is then fetched
 * every round.
 */
function traceVersion(summary: Fields): string | null {
  const last = fields(summary.lastEvent ?? list(summary.events).at(-1));
  // The event count alone is not enough: it stops rising once old events are dropped.
  const marks = [number(last.seq), text(summary.updatedAt)];
  return marks.every((mark) => mark === null) ? null : JSON.stringify([...marks, number(summary.eventCount)]);
}

function onFailure(state: PollState, problem: Failure, response: HttpResponse, now: number): PollStep {
  const lost = problem.category === "connection" || problem.category === "request-timeout";
  const serverFault = response.status >= 500;
  const transient = lost || serverFault || problem.category === "rate-limited";
  const failures = state.failures + 1;
  if (!transient && (state.pending === "result" || problem.category === "unauthenticated")) {
    return finish(state, { type: "failed", failure: problem });
  }
  if (state.turnEnded && !lost && (!transient || failures >= LAST_TRACE_ATTEMPTS))
    return finish(state, { type: "done" });
  const retryAfterMs = Math.min(number(response.retryAfterMs) ?? 0, MAX_RETRY_AFTER_MS);
  const dueAt = now + withinWindow(state, Math.max(backoff(state), retryAfterMs, interval(state)));
  const activeAt = serverFault ? now : state.activeAt;
  return next(
    { ...state, pending: null, connection: lost ? "lost" : "retrying", failures, dueAt, activeAt },
    now,
  );
}

/** Rounds are timed from start to start, so a slow network does not add its delay to the interval. */
function scheduleNextRound(state: PollState, now: number): PollStep {
  const pause = Math.max(state.roundAt + interval(state) - now, Math.min(MIN_PAUSE_MS, state.intervalMs));
  return next({ ...state, failures: 0, dueAt: now + withinWindow(state, pause) }, now);
}

function next(state: PollState, now: number): PollStep {
  if (now >= deadline(state)) {
    const silent: PollAction = { type: "failed", failure: failure("inactivity", "inactivity_timeout") };
    return finish(state, state.turnEnded ? { type: "done" } : silent);
  }
  if (state.pending !== null) {
    const stallsAt = state.heardAt + STALL_MS;
    return now >= stallsAt
      ? onResponse(state, { status: 0, error: "timeout" }, now)
      : wait(state, stallsAt, now);
  }
  if (now < state.dueAt) return wait(state, state.dueAt, now);
  return request({ ...state, roundAt: now }, state.turnEnded ? "trace" : "result", now);
}

function request(state: PollState, what: Target, now: number): PollStep {
  const wakeAt = Math.min(now + STALL_MS, deadline(state));
  const path = what === "result" ? resultPath(state.traceId) : tracePath(state.traceId);
  const action: PollAction = { type: "request", what, path, wakeInMs: wakeAt - now };
  return { state: { ...state, pending: what, heardAt: now, wakeAt }, accepted: null, action };
}

function wait(state: PollState, until: number, now: number): PollStep {
  const wakeAt = Math.min(until, deadline(state));
  return { state: { ...state, wakeAt }, accepted: null, action: { type: "wait", wakeInMs: wakeAt - now } };
}

function finish(state: PollState, action: PollAction): PollStep {
  return { state: { ...state, pending: null, finished: action }, accepted: null, action };
}

function backoff(state: PollState): number {
  return Math.min(state.intervalMs * 2 ** Math.min(state.failures, 10), MAX_BACKOFF_MS);
}

function deadline(state: PollState): number {
  return state.activeAt + (state.windowMs ?? Number.POSITIVE_INFINITY);
}

function interval(state: PollState): number {
  return state.hidden ? Math.max(state.intervalMs, HIDDEN_INTERVAL_MS) : state.intervalMs;
}

/** Limits a pause to half the inactivity window, so that the pause alone cannot cause a timeout. */
function withinWindow(state: PollState, pause: number): number {
  return Math.min(pause, (state.windowMs ?? Number.POSITIVE_INFINITY) / 2);
}

function positive(value: unknown): number | null {
  const amount = number(value);
  return amount !== null && amount > 0 ? amount : null;
}

/**
 * Avoids downloading a running turn's trace again and again.
 *
 * cloud-api only returns complete traces, and one of 5 MB takes over a second through the tunnel. But a
 * running turn's result includes its newest events (the tail). If the tail continues the trace that the page
 * has, it is appended and nothing is fetched. In any other case, and always when the turn ends, the trace is
 * fetched.
 */

import { KEPT_EVENTS } from "../core/events.ts";
import { type Ports, responseFailure, tracePath } from "../core/index.ts";
import { type Fields, fields, list, number, sameJson } from "../core/json.ts";
import { turnStatus } from "../core/wire.ts";

const seqOf = (event: unknown) => number(fields(event).seq);

/**
 * Returns the trace with the result's tail appended, or null unless that is certain to equal cloud-api's
 * trace.
 */
export function joinTail(trace: unknown, result: unknown): Fields | null {
  const summary = fields(fields(result).runnerTrace);
  if (![result, summary].every((part) => turnStatus(fields(part).status) === "running")) return null;
  const [held, tail] = [list(fields(trace).events), list(summary.events)];
  const [heldEnd, newest] = [seqOf(held.at(-1)), seqOf(summary.lastEvent)];
  if (heldEnd === null || newest === null || newest < heldEnd) return null;

  const overlap = tail.length - 1 - (newest - heldEnd);
  const fresh = tail.slice(overlap + 1);
  // The overlapping event must be identical in both: cloud-api can rebuild a trace, and truncate the events
  // in a summary.
  if (overlap < 0 || !sameJson(tail[overlap], held.at(-1))) return null;
  if (fresh.some((event, index) => seqOf(event) !== heldEnd + index + 1)) return null;
  return {
    ...fields(trace),
    ...summary,
    events: [...held, ...fresh].slice(-Math.max(KEPT_EVENTS, held.length)),
  };
}

/** Wraps one subscription's `get`, so that a request for the trace is served by `joinTail` where possible. */
export function withTailJoining(traceId: string, get: Ports["get"]): Ports["get"] {
  const latest: { result: unknown; trace: unknown } = { result: null, trace: null };
  return (path, onProgress) => {
    const what = path === tracePath(traceId) ? "trace" : "result";
    const joined = what === "trace" && joinTail(latest.trace, latest.result);
    const exchange = joined
      ? { response: Promise.resolve({ status: 200, body: joined }), abort() {} }
      : get(path, onProgress);
    void exchange.response.then((response) => {
      if (!responseFailure(response)) latest[what] = response.body;
    });
    return exchange;
  };
}

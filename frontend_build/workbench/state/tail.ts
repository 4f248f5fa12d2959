/**
 * Spares the link. cloud-api only gives a trace whole, and one of 5 MB takes over a second on the tunnel. But a
 * running turn's result carries its newest events: where those continue the trace that is here, they are
 * added to it and nothing is fetched. On any doubt, and always when the turn ends, the trace is fetched.
 */

import { KEPT_EVENTS } from "../core/events.ts";
import { answerFailure, type Ports, tracePath } from "../core/index.ts";
import { type Fields, fields, list, number } from "../core/json.ts";
import { turnStatus } from "../core/wire.ts";

const seqOf = (event: unknown) => number(fields(event).seq);

/** The trace as cloud-api would now give it, or null if the result does not prove what that is. */
export function joinTail(trace: unknown, result: unknown): Fields | null {
  const summary = fields(fields(result).runnerTrace);
  if (![result, summary].every((part) => turnStatus(fields(part).status) === "running")) return null;
  const [held, tail] = [list(fields(trace).events), list(summary.events)];
  const [heldEnd, newest] = [seqOf(held.at(-1)), seqOf(summary.lastEvent)];
  if (heldEnd === null || newest === null || newest < heldEnd) return null;

  const overlap = tail.length - 1 - (newest - heldEnd);
  const fresh = tail.slice(overlap + 1);
  // The event that both have must be the same in both: a trace can be rebuilt, and a summary clipped.
  if (overlap < 0 || JSON.stringify(tail[overlap]) !== JSON.stringify(held.at(-1))) return null;
  if (fresh.some((event, index) => seqOf(event) !== heldEnd + index + 1)) return null;
  return {
    ...fields(trace),
    ...summary,
    events: [...held, ...fresh].slice(-Math.max(KEPT_EVENTS, held.length)),
  };
}

/** Wraps the requests of one subscription. */
export function withTailJoining(traceId: string, get: Ports["get"]): Ports["get"] {
  const latest: { result: unknown; trace: unknown } = { result: null, trace: null };
  return (path, onProgress) => {
    const what = path === tracePath(traceId) ? "trace" : "result";
    const joined = what === "trace" && joinTail(latest.trace, latest.result);
    const exchange = joined
      ? { response: Promise.resolve({ status: 200, body: joined }), abort() {} }
      : get(path, onProgress);
    void exchange.response.then((response) => {
      if (!answerFailure(response)) latest[what] = response.body;
    });
    return exchange;
  };
}

/**
 * Fetches traces in a web worker, which passes on only the events that the page does not have yet.
 *
 * cloud-api only returns complete traces. Receiving, decoding and parsing one of 5 MB takes several tasks of
 * 20 ms or more, and on the main thread each of them would delay a key press.
 *
 * Each request has its own channel. The page posts null on it to abort. The worker posts null for progress,
 * and then the response. There, each event is replaced by its index among the events that the page holds, or
 * by `[event]` if it is new.
 */

import type { HttpResponse } from "../core/index.ts";
import { fields, list, sameJson } from "../core/json.ts";
import type { Call, Send } from "./http.ts";

/** A request, its id, and the id of the events that the page holds. */
type Order = [call: Call, id: number, heldId: number];
/** The events of the last trace received. Each side holds one trace, since only one turn runs in a session. */
type Held = { id: number; events: readonly unknown[] };

const TRACE_PATH = /^\/v1\/agent\/(chat\/trace|traces)\//;
const NOTHING: Held = { id: 0, events: [] };

/** The page's side. If the worker cannot load, or fails, traces go through `send` like all other requests. */
export function withTraceWorker(send: Send, startWorker: () => Worker): Send {
  let held = NOTHING;
  let worker: Worker | undefined;
  let failed = false;
  let lastId = 0;
  const giveUp = () => (failed = true);
  return (call, onProgress) => {
    if (failed || !TRACE_PATH.test(call.path)) return send(call, onProgress);
    worker ??= startWorker();
    worker.addEventListener("error", giveUp);
    const id = ++lastId;
    const known = held.events;
    const { port1: port, port2 } = new MessageChannel();
    worker.postMessage([call, id, held.id] satisfies Order, [port2]);
    let abort = () => port.postMessage(null);
    const response = new Promise<HttpResponse>((resolve) => {
      function sendFromPage(): void {
        port.close();
        const exchange = send(call, onProgress);
        abort = exchange.abort;
        resolve(exchange.response);
      }
      worker?.addEventListener("error", sendFromPage);
      port.onmessage = ({ data }: MessageEvent<HttpResponse | null>) => {
        if (!data) return onProgress?.();
        worker?.removeEventListener("error", sendFromPage);
        port.close();
        const events = eventsOf(data).map((item) => (typeof item === "number" ? known[item] : list(item)[0]));
        if (events.length > 0) held = { id, events };
        resolve(withEvents(data, events));
      };
    });
    return { response, abort: () => abort() };
  };
}

/** The worker's side: returns the handler of its messages. */
export function serveTraces(send: Send) {
  let held = NOTHING;
  return async ({ data: [call, id, heldId], ports: [port] }: MessageEvent<Order>): Promise<void> => {
    if (!port) return;
    const known = held.id === heldId ? held.events : [];
    const exchange = send(call, () => port.postMessage(null));
    port.onmessage = exchange.abort;
    const response = await exchange.response;
    const events = eventsOf(response);
    if (events.length > 0) held = { id, events };
    const indexes = new Map(known.map((event, index) => [fields(event).seq, index]));
    const packed = events.map((event) => {
      const index = indexes.get(fields(event).seq) ?? -1;
      return sameJson(known[index], event) ? index : [event];
    });
    port.postMessage(withEvents(response, packed));
  };
}

const eventsOf = (response: HttpResponse) => list(fields(response.body).events);

function withEvents(response: HttpResponse, events: readonly unknown[]): HttpResponse {
  return events.length > 0 ? { ...response, body: { ...fields(response.body), events } } : response;
}

// The page's side and the worker's side, joined by real message channels.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import type { HttpResponse } from "../core/index.ts";
import { fields, list } from "../core/json.ts";
import type { Send } from "./http.ts";
import { serveTraces, withTraceWorker } from "./traceWorker.ts";

const TRACE = { method: "GET", path: "/v1/agent/chat/trace/trc_1" };
const FROM_PAGE = { status: 200, body: "sent by the page" };
const traceOf = (events: unknown) => ({ status: 200, body: { status: "running", events } });
const eventsOf = (response: HttpResponse) => list(fields(response.body).events);

/** `requests` holds the worker's requests, for the test to respond to. */
function connect() {
  const requests: { respond(response: HttpResponse): void; progress?: () => void }[] = [];
  const serve = serveTraces((_, progress) => {
    let respond = (_: HttpResponse) => {};
    const response = new Promise<HttpResponse>((resolve) => (respond = resolve));
    requests.push({ respond: (value) => respond(structuredClone(value)), progress });
    return { response, abort: () => respond({ status: 0, error: "timeout" }) };
  });
  const worker = Object.assign(new EventTarget(), {
    postMessage: (data: unknown, ports: MessagePort[]) => void serve({ data, ports } as never),
  });
  const fromPage: Send = () => ({ response: Promise.resolve(FROM_PAGE), abort() {} });
  const send = withTraceWorker(fromPage, () => worker as unknown as Worker);
  function fetched(response: HttpResponse): Promise<HttpResponse> {
    const exchange = send(TRACE);
    requests.pop()?.respond(response);
    return exchange.response;
  }
  return { send, fetched, requests, worker };
}

test("the page gets each response unchanged, also if requests overlap and end in any order", async () => {
  const event = fc.oneof(
    {
      weight: 4,
      arbitrary: fc.record({ seq: fc.nat(4), message: fc.constantFrom("a", "b") }, { noNullPrototype: true }),
    },
    fc.constantFrom(0, 1, null, [0], {}),
  );
  const response = fc.oneof(
    { weight: 4, arbitrary: fc.array(event, { maxLength: 8 }).map(traceOf) },
    fc.constantFrom<HttpResponse>(
      { status: 502, body: null },
      { status: 0, error: "network" },
      traceOf("none"),
    ),
  );
  const steps = fc.array(fc.tuple(response, fc.nat(2)), { minLength: 8 });
  const property = fc.asyncProperty(steps, async (all) => {
    const { send, requests } = connect();
    const open: (() => Promise<void>)[] = [];
    for (const [expected, leftOpen] of all) {
      const [exchange, request] = [send(TRACE), requests.pop()];
      open.push(async () => {
        request?.respond(expected);
        assert.deepEqual(await exchange.response, expected);
      });
      while (open.length > leftOpen) await open.splice(eventsOf(expected).length % open.length, 1)[0]?.();
    }
    for (const finish of open) await finish();
  });
  await fc.assert(property, { seed: 19, numRuns: 40 });
});

test("only new and changed events are passed to the page, even after a failed request", async () => {
  const { fetched } = connect();
  const before = eventsOf(await fetched(traceOf([{ seq: 1 }, { seq: 2 }, { seq: 3 }, { seq: 4 }])));
  await fetched({ status: 502, body: null });
  const after = eventsOf(await fetched(traceOf([{ seq: 2 }, { seq: 3, more: 1 }, { seq: 4 }, { seq: 5 }])));
  assert.deepEqual(
    after.map((event) => before.indexOf(event)),
    [1, -1, 3, -1],
  );
});

test("a request that is sent while the last response is on its way to the page gets the right events", async () => {
  const { fetched } = connect();
  await fetched(traceOf([{ seq: 1 }, { seq: 2 }]));
  const onItsWay = fetched(traceOf([{ seq: 2 }, { seq: 3 }]));
  // The worker finishes in a microtask, and its message arrives in a later task.
  await Promise.resolve();
  assert.deepEqual(eventsOf(await fetched(traceOf([{ seq: 3 }]))), [{ seq: 3 }]);
  await onItsWay;
});

test("progress reaches the page, and an abort reaches the worker", async () => {
  const { send, requests } = connect();
  const exchange = send(TRACE, () => exchange.abort());
  requests.pop()?.progress?.();
  assert.deepEqual(await exchange.response, { status: 0, error: "timeout" });
});

test("the page sends other requests itself, and traces too once the worker has failed", async () => {
  const { send, requests, worker } = connect();
  assert.equal(await send({ method: "GET", path: "/v1/agent/chat/result/trc_1" }).response, FROM_PAGE);
  const waiting = send({ method: "GET", path: "/v1/agent/traces/trc_1" });
  worker.dispatchEvent(new Event("error"));
  assert.equal(await waiting.response, FROM_PAGE);
  assert.equal(await send(TRACE).response, FROM_PAGE);
  assert.equal(requests.length, 1);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import type { HttpResponse } from "./failures.ts";
import { type Ending, type Ports, type SubscribeOptions, subscribeToTrace } from "./subscribe.ts";

const HOUR = 3_600_000;
const RUNNING: HttpResponse = {
  status: 202,
  body: { status: "running", runnerTrace: { lastEvent: { seq: 1 } } },
};
const COMPLETED: HttpResponse = { status: 200, body: { status: "completed" } };
const TRACE: HttpResponse = { status: 200, body: { events: [] } };
const refusal = (status: number): HttpResponse => ({ status, body: { error: { code: `code_${status}` } } });

/** The server's response to a request at a given time. Null means that it never responds. */
type Lab = (what: string, now: number) => HttpResponse | null;

const turn =
  (result: (now: number) => HttpResponse | null): Lab =>
  (what, now) =>
    what === "trace" ? TRACE : result(now);

/** A subscription on a fake clock. */
function follow(lab: Lab, options: Partial<SubscribeOptions> = {}, latencyMs = 10) {
  const timers = new Set<{ at: number; run: () => void }>();
  const seen = {
    now: 0,
    requests: [] as { what: string; at: number }[],
    open: 0,
    mostOpen: 0,
    connections: [] as string[],
    ending: null as Ending | null,
    endedAt: -1,
    progress: () => {},
  };
  const ports: Ports = {
    now: () => seen.now,
    setTimer(run, ms) {
      const timer = { at: seen.now + ms, run };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    get(path, onProgress) {
      const what = path.split("/")[4] ?? "";
      const reply = lab(what, seen.now);
      seen.requests.push({ what, at: seen.now });
      seen.mostOpen = Math.max(seen.mostOpen, ++seen.open);
      seen.progress = onProgress;
      let cancel = () => {};
      const response = new Promise<HttpResponse>((resolve) => {
        if (reply) cancel = ports.setTimer(() => resolve(close(reply)), latencyMs);
      });
      return { response, abort: () => close(cancel()) };
    },
  };
  const close = <T>(value: T) => {
    seen.open -= 1;
    return value;
  };
  const onConnection = (state: string) => seen.connections.push(state);
  const subscription = subscribeToTrace(
    { traceId: "trc_1", windowMs: 3000, onConnection, ...options },
    ports,
  );
  subscription.ended.then((ending) => Object.assign(seen, { ending, endedAt: seen.now }));
  async function until(end: number) {
    for (;;) {
      await null;
      await null;
      const [timer] = [...timers].sort((a, b) => a.at - b.at);
      if (!timer || timer.at > end) break;
      timers.delete(timer);
      seen.now = Math.max(seen.now, timer.at);
      timer.run();
    }
    seen.now = end;
  }
  const times = (what: string) =>
    seen.requests.filter((request) => request.what === what).map(({ at }) => at);
  return { subscription, seen, timers, until, times };
}

test("activity every 200 ms for 10 s under a 3 s window: the request outlives it, and ends only after", async () => {
  const { subscription, seen, until } = follow(() => null, { windowMs: 3000 });
  for (let now = 200; now <= 10_000; now += 200) {
    await until(now);
    subscription.activity();
  }
  await until(12_999);
  assert.deepEqual([seen.ending, seen.open, seen.requests.length], [null, 1, 1]);
  await until(20_000);
  assert.deepEqual([seen.endedAt, seen.open], [13_000, 0]);
  assert.equal(seen.ending?.failure?.category, "inactivity");
});

test("a turn of ten hours survives a 3 s window, at an even pace", async () => {
  const { seen, until, times, timers } = follow(turn((now) => (now < 10 * HOUR ? RUNNING : COMPLETED)));
  await until(11 * HOUR);
  assert.deepEqual(seen.ending, { reason: "done", failure: null, result: COMPLETED.body, trace: TRACE.body });
  assert.deepEqual([times("result").length, timers.size], [36_001, 0]);
});

test("the window is as long after an hour as at the start", async () => {
  const { seen, until } = follow(turn((now) => (now <= HOUR ? RUNNING : null)));
  await until(2 * HOUR);
  assert.equal(seen.endedAt, HOUR + 10 + 3000);
});

test("the trace is fetched when it changed, and once at the end", async () => {
  const at = (seq: number): HttpResponse => ({ status: 202, body: { runnerTrace: { events: [{ seq }] } } });
  const { until, times } = follow(turn((now) => (now < 3000 ? at(1) : now < 6000 ? at(2) : COMPLETED)));
  await until(HOUR);
  assert.deepEqual(times("trace"), [10, 3010, 6010]);
});

test("on a slow network polls never overlap, and a result that tells nothing fetches the trace", async () => {
  const { seen, until, times } = follow(
    turn(() => ({ status: 202, body: {} })),
    {},
    2500,
  );
  await until(11_000);
  assert.deepEqual([seen.mostOpen, times("result"), times("trace")], [1, [0, 5100, 10_200], [2500, 7600]]);
});

test("a download that is still arriving is not inactivity", async () => {
  const { seen, until } = follow((what) => (what === "trace" ? null : RUNNING));
  for (let now = 2000; now <= 200_000; now += 2000) {
    await until(now);
    seen.progress();
  }
  assert.deepEqual([seen.ending, seen.requests.length], [null, 2]);
});

test("a hidden tab polls slowly, and at once when it is shown", async () => {
  const { subscription, until, times } = follow(
    turn(() => RUNNING),
    { hidden: true, windowMs: 60_000 },
  );
  await until(25_000);
  subscription.configure({ hidden: false });
  await until(26_500);
  assert.deepEqual(times("result"), [0, 10_000, 20_000, 25_000, 26_000]);
});

test("neither a hidden tab's pause nor a suspended laptop uses up the window", async () => {
  const { seen, until } = follow(
    turn(() => RUNNING),
    { hidden: true },
  );
  await until(60_000);
  seen.now = HOUR;
  await until(HOUR + 60_000);
  assert.equal(seen.ending, null);
});

for (const [name, response, connection] of [
  ["an HTML 404", { status: 404, body: null }, "lost"],
  ["an empty 504", { status: 504, body: null }, "lost"],
  ["a refused connection", { status: 0, error: "network" }, "lost"],
  ["a 429", refusal(429), "retrying"],
  ["a 503", refusal(503), "retrying"],
] satisfies [string, HttpResponse, string][]) {
  test(`${name} is retried`, async () => {
    const { seen, until } = follow(
      turn((now) => (now < 30_000 ? response : COMPLETED)),
      { windowMs: 60_000 },
    );
    await until(HOUR);
    assert.deepEqual([seen.ending?.reason, seen.connections], ["done", [connection, "ok"]]);
    assert.ok(seen.requests.length < 12, "it backs off");
  });
}

test("a retry after a 5xx is activity; a lost connection is not, unless there is no window", async () => {
  const down = () => ({ status: 0 });
  const runs = [follow(() => refusal(500)), follow(down), follow(down, { windowMs: null })];
  for (const { until } of runs) await until(HOUR);
  assert.deepEqual(
    runs.map(({ seen }) => seen.endedAt),
    [-1, 3000, -1],
  );
});

test("Retry-After is honoured", async () => {
  const { until, times } = follow(() => ({ ...refusal(429), retryAfterMs: 20_000 }), { windowMs: null });
  await until(30_000);
  assert.deepEqual(times("result"), [0, 20_010]);
});

test("a request on a dead connection is abandoned and made again", async () => {
  const { seen, until } = follow(
    turn((now) => (now === 0 ? null : COMPLETED)),
    { windowMs: null },
  );
  await until(HOUR);
  assert.deepEqual([seen.ending?.reason, seen.mostOpen], ["done", 1]);
});

for (const status of [401, 403, 404]) {
  test(`cloud-api's ${status} ends it`, async () => {
    const { seen, until } = follow(() => refusal(status));
    await until(HOUR);
    assert.deepEqual([seen.ending?.failure?.code, seen.requests.length], [`code_${status}`, 1]);
  });
}

test("a result is delivered even if its trace cannot be fetched", async () => {
  const { seen, until } = follow((what) => (what === "trace" ? refusal(500) : COMPLETED));
  await until(HOUR);
  assert.deepEqual(seen.ending, { reason: "done", failure: null, result: COMPLETED.body, trace: null });
});

test("stopping aborts the request and leaves no timer", async () => {
  const { subscription, seen, until, timers } = follow(() => null);
  subscription.stop();
  subscription.activity();
  await until(HOUR);
  assert.deepEqual([seen.ending?.reason, seen.open, timers.size], ["stopped", 0, 0]);
});

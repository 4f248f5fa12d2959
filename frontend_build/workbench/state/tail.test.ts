import assert from "node:assert/strict";
import { test } from "node:test";
import { signal } from "@preact/signals";
import fc from "fast-check";
import { fakeLab } from "./lab.fixture.ts";
import { joinTail } from "./tail.ts";
import { openTraces } from "./traces.ts";

function traceAt(count: number, kept = 6000, status = "running") {
  const first = Math.max(0, count - kept);
  const events = Array.from({ length: count - first }, (_, index) => ({
    seq: first + index + 1,
    label: `step ${first + index + 1}`,
  }));
  return { status, eventCount: count, events, lastEvent: events.at(-1) };
}
const resultOf = (runnerTrace: object, status = "running") => ({ status, runnerTrace });

test("a joined trace is the one that cloud-api would give, and a gap is never joined", () => {
  const held = fc.oneof(fc.integer({ min: 1, max: 80 }), fc.integer({ min: 5950, max: 6050 }));
  const property = fc.property(held, fc.nat(70), (count, more) => {
    const joined = joinTail(traceAt(count), resultOf(traceAt(count + more, 50)));
    assert.deepEqual(joined, more < 50 ? traceAt(count + more) : null);
  });
  fc.assert(property, { seed: 4, numRuns: 60 });
});

const newer = traceAt(12);
const doubts = {
  "the turn has ended": resultOf(newer, "completed"),
  "the summary says that it has": resultOf(traceAt(12, 50, "result")),
  "there is no summary": { status: "running" },
  "it has no events": resultOf({ ...newer, events: [] }),
  "it has only the oldest": resultOf({ ...traceAt(11), lastEvent: newer.lastEvent }),
  "it does not name its last event": resultOf({ ...newer, lastEvent: null }),
  "its events are out of order": resultOf({
    ...newer,
    events: [...newer.events.slice(0, 10), ...newer.events.slice(10).reverse()],
  }),
  "its events are clipped": resultOf({ ...newer, events: newer.events.map(({ seq }) => ({ seq })) }),
  "the trace has begun again": resultOf(traceAt(4)),
};
for (const [doubt, result] of Object.entries(doubts)) {
  test(`the trace is fetched if ${doubt}`, () => assert.equal(joinTail(traceAt(10), result), null));
}

test("a followed trace is fetched at first, after a burst and at the end, and is current between", async () => {
  const lab = fakeLab();
  let [count, status] = [100, "running"];
  lab.intercept = ({ path }) => ({
    status: 200,
    body: path.includes("/trace/") ? traceAt(count, 6000, status) : resultOf(traceAt(count, 50), status),
  });
  const platform = lab.newPlatform({ open: true });
  const traces = openTraces(platform, platform.send, signal(60_000), { ended() {}, gaveUp() {} });
  traces.follow("trc_1");
  await lab.pass(500);
  const fetches = [];
  for (const more of [1, 30, 0, 200, 5, 2]) {
    count += more;
    if (more === 2) status = "completed";
    await lab.pass(1000);
    assert.deepEqual(traces.all.value.get("trc_1")?.raw.value, traceAt(count, 6000, status));
    fetches.push(lab.calls.filter(({ path }) => path.includes("/trace/")).length);
  }
  assert.deepEqual(fetches, [1, 1, 1, 2, 2, 3]);
});

// A trace that is followed round by round, against the same trace read from scratch.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { traceReader, traceRows } from "./index.ts";
import { sameJson } from "./json.ts";
import {
  at,
  type Draft,
  numbered,
  own,
  phase,
  request,
  result,
  running,
  say,
  toolEnd,
  toolStart,
} from "./samples.testing.ts";

const item = fc.constantFrom("c1", "c2");
// Few texts, so that messages often restate each other or the reply.
const words = fc.constantFrom("One.", "Two.", "One.Two.", "One.Two.Three.", "One. Two.");
const draft: fc.Arbitrary<Draft> = fc.oneof(
  { weight: 2, arbitrary: words.map((message) => say(message)) },
  fc.constant({ label: "agentrun:user:message", message: "go" }),
  item.map((id) => toolStart(id, "make")),
  fc.tuple(item, fc.nat(1)).map(([id, code]) => toolEnd(id, "make", "out", code)),
  fc.constantFrom(
    request(),
    result(),
    result("failed"),
    phase("turn/started"),
    phase("run-claimed"),
    phase("busy", { commandId: "cmd_b" }),
    { label: "agentrun:terminal:failed", terminal: true },
    own("backend", "agentrun:command:created", { commandId: "cmd_a" }),
    own("backend", "agentrun:steer:command-created", { commandId: "cmd_b" }),
  ),
);

type Trace = Draft & { events: Draft[] };
type Change = (trace: Trace) => Trace;

const ofEvents =
  (change: (events: Draft[]) => Draft[]): Change =>
  (trace) => ({ ...trace, events: change(trace.events) });
const pick = (events: Draft[], index: number) => index % Math.max(1, events.length);

function appended(events: Draft[], next: Draft, late = 0): Draft[] {
  const seq = Math.max(0, ...events.map((event) => Number(event.seq ?? 0))) + 1;
  const [event = {}] = numbered([next]);
  const relayed = "sourceSeq" in event && { sourceSeq: seq - late };
  return [...events, { ...event, seq, createdAt: at(seq - late), ...relayed }];
}

const edits = fc.oneof(
  draft,
  fc.constantFrom({ seq: null }, { seq: 2 }, { runId: "run_b" }, { createdAt: at(90) }, { command: "ls" }),
);
const envelopes = fc.oneof(
  fc.constantFrom("running", "completed", "result", "canceled").map((status) => ({ status })),
  fc.option(words).map((finalResponse) => ({ finalResponse })),
  fc.constantFrom({ startedAt: null }, { startedAt: at(3) }, { eventCount: 99 }, { finishedAt: at(99) }),
  fc.constant({ agentRun: { commandId: "cmd_b" } }),
);
const CHANGES: Record<string, fc.Arbitrary<Change>> = {
  new: fc
    .array(draft, { maxLength: 4 })
    .map((more) => ofEvents((all) => more.reduce((a, b) => appended(a, b), all))),
  late: fc.tuple(draft, fc.nat(5)).map(([next, by]) => ofEvents((all) => appended(all, next, by + 0.5))),
  repeated: fc.nat().map((n) => ofEvents((all) => [...all, { ...all[pick(all, n)], seq: 100 + all.length }])),
  reordered: fc
    .nat()
    .map((n) => ofEvents((all) => [...all.slice(pick(all, n)), ...all.slice(0, pick(all, n))])),
  changed: fc
    .tuple(fc.nat(), edits)
    .map(([n, edit]) =>
      ofEvents((all) => all.map((e, index) => (index === pick(all, n) ? { ...e, ...edit } : e))),
    ),
  oldestDropped: fc.nat(3).map((count) => ofEvents((all) => all.slice(count))),
  truncated: fc.nat(3).map((count) => ofEvents((all) => all.slice(0, all.length - count))),
  envelope: envelopes.map((more) => (trace) => ({ ...trace, ...more })),
};

test("whatever happens to a trace between rounds, its rows are those of a reading from scratch", () => {
  const round = fc.record({
    change: fc.oneof(...Object.values(CHANGES)),
    noise: fc.boolean(),
    refetched: fc.boolean(),
  });
  const [first, rounds] = [
    fc.array(draft, { maxLength: 12 }),
    fc.array(round, { minLength: 10, maxLength: 16 }),
  ];
  const property = fc.property(first, rounds, (drafts, steps) => {
    const read = traceReader();
    let trace: Trace = running(drafts);
    const delivered = steps.map(({ change, noise, refetched }) => {
      trace = change(refetched ? structuredClone(trace) : trace);
      return [read(trace, { noise }), traceRows(trace, { noise })];
    });
    // Compared at the end, so that a round that changes an earlier round's row fails too.
    for (const [followed, fromScratch] of delivered)
      assert.equal(JSON.stringify(followed), JSON.stringify(fromScratch));
  });
  fc.assert(property, { seed: 19, numRuns: 150 });
});

/** Rounds of a message and a tool call. Every tenth call has the same item id. */
const longRun = (calls: number) =>
  numbered(
    Array.from({ length: calls }, (_, n) => {
      const id = n % 10 === 0 ? "shared" : `c${n}`;
      return [say(`<${n}>`), toolStart(id, `step ${n}`), toolEnd(id, `step ${n}`, "ok")];
    }).flat(),
  );

for (const [held, fresh] of [
  [30, 1],
  [300, 1],
  [300, 7],
] as const) {
  test(`after ${held} calls, a round with ${fresh} more reads and builds only those`, (t) => {
    const read = traceReader();
    const before = read(running([], { events: longRun(held) })).rows;
    // As at the cap, the oldest events go. These are equal to the last round's, but not the same objects.
    const events = longRun(held + fresh).filter((_, index) => index < 3 || index >= 6);
    // An event that is read has its time parsed, and a row that is built has its time formatted. So has the start.
    const trace = running([], { events });
    const [parse, format] = [t.mock.method(Date, "parse"), t.mock.method(Date.prototype, "toISOString")];
    const after = read(trace).rows;
    assert.deepEqual([parse.mock.callCount() - 1, format.mock.callCount() - 1], [3 * fresh, 2 * fresh]);
    assert.deepEqual(
      after.filter((row) => !before.includes(row)),
      after.slice(-2 * fresh),
    );
  });
}

test("the end of a turn keeps every row but the unfinished tool's", () => {
  const read = traceReader();
  const trace = running([request(), say("Building."), toolEnd("c1", "ls", "a"), toolStart("c2", "make")]);
  const ended = { ...trace, status: "completed", finalResponse: "Done." };
  const [first = [], second = [], third = []] = [trace, ended, ended].map((each) => read(each).rows);
  assert.deepEqual(
    second.map((row) => first.includes(row)),
    [true, true, true, false, false],
  );
  assert.deepEqual(
    third.filter((row) => !second.includes(row)).map((row) => row.kind),
    ["final"],
  );
});

test("values are the same if their JSON is, and deep nesting does not overflow the stack", () => {
  const values = [
    null,
    1,
    "1",
    [],
    {},
    [1],
    [1, 2],
    { 0: 1 },
    { a: 1 },
    { b: 1 },
    { a: 1, b: [{}] },
    { a: 1, b: [[]] },
  ];
  for (const a of values) for (const b of values) assert.equal(sameJson(a, structuredClone(b)), a === b);
  const deep = () => JSON.parse("[".repeat(50_000) + "]".repeat(50_000));
  assert.equal(sameJson(deep(), deep()), false);
});

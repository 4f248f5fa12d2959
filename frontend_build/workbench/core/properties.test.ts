import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { composerPolicy, responseFailure, traceRows, traceView, turnOutcome } from "./index.ts";
import {
  completed,
  type Draft,
  own,
  phase,
  request,
  running,
  say,
  toolEnd,
  toolStart,
} from "./samples.testing.ts";

fc.configureGlobal({ seed: 20260301, numRuns: 300 });

// A small alphabet, so that messages often begin alike or restate each other by chance.
const words = fc.string({ unit: fc.constantFrom("a", "b", "板", " ", "."), minLength: 1, maxLength: 4 });
const item = fc.constantFrom("c1", "c2", "c3");
const draft: fc.Arbitrary<Draft> = fc.oneof(
  { weight: 4, arbitrary: words.map((message) => say(message)) },
  fc.constantFrom("turn/started", "run-claimed", "codex-app-server-starting").map((name) => phase(name)),
  item.map((id) => toolStart(id, "make")),
  fc.tuple(item, fc.nat(1)).map(([id, code]) => toolEnd(id, "make", "out", code)),
  fc.constant({ type: "error", label: "agentrun:error:backend-failed" }),
  fc.constant(own("backend", "agentrun:steer:accepted")),
);
const traces = fc
  .tuple(fc.array(draft, { maxLength: 25, size: "max" }), fc.option(words))
  .map(([drafts, reply]) =>
    reply === null ? running([request(), ...drafts]) : completed([request(), ...drafts], reply),
  );
const squeeze = (value: string) => value.replace(/\s/g, "");

test("repeating events changes no row", () => {
  const property = fc.property(traces, fc.array(fc.tuple(fc.nat(), fc.nat())), (trace, repeats) => {
    const events = [...trace.events];
    for (const [index, [which, gap]] of repeats.entries()) {
      const from = which % events.length;
      events.splice(from + 1 + (gap % (events.length - from)), 0, { ...events[from], seq: 1000 + index });
    }
    const [before, after] = [traceRows(trace), traceRows({ ...trace, events })];
    assert.deepEqual(after.rows, before.rows);
    assert.equal(after.noiseEventCount, before.noiseEventCount + repeats.length);
  });
  fc.assert(property);
});

test("no assistant text is lost", () => {
  const property = fc.property(traces, (trace) => {
    const { rows, reply } = traceRows(trace);
    const said = squeeze(rows.map((row) => (row.bodyFormat === "markdown" ? row.body : "")).join(""));
    for (const { type, message } of trace.events) {
      if (type !== "assistant") continue;
      // The words stay in order, although the end of a cumulative message may appear separately, in the
      // reply.
      assert.match(said, new RegExp([...squeeze(String(message))].map((letter) => `[${letter}]`).join(".*")));
    }
    if (reply !== null) assert.equal(rows.find((row) => row.kind === "final")?.body, reply);
  });
  fc.assert(property);
});

test("distinct messages each keep their row, whatever cumulative ones come between", () => {
  const property = fc.property(fc.array(fc.tuple(words, fc.boolean())), (steps) => {
    const messages = steps.map(([word], index) => `<${index}>${word}`);
    const drafts = messages.flatMap((message, index) =>
      steps[index]?.[1] ? [say(message), say(messages.slice(0, index + 1).join(""))] : [say(message)],
    );
    assert.deepEqual(
      traceRows(running(drafts)).rows.map((row) => row.body),
      messages,
    );
  });
  fc.assert(property);
});

test("order holds and ids are unique", () => {
  const property = fc.property(traces, (trace) => {
    const { rows } = traceRows(trace);
    const seqs = rows.map((row) => row.seq);
    assert.deepEqual(
      seqs,
      seqs.toSorted((a, b) => a - b),
    );
    assert.equal(new Set(rows.map((row) => row.rowId)).size, rows.length);
  });
  fc.assert(property);
});

test("following the cursor as a trace grows skips no row", () => {
  const property = fc.property(traces, fc.nat(), (trace, cut) => {
    const early = traceView(running([], { events: trace.events.slice(0, cut % trace.events.length) }));
    const later = traceView(trace, { afterSeq: early.cursor.nextAfterSeq });
    const seen = new Set([...early.rows, ...later.rows].map((row) => row.seq));
    for (const row of traceRows(trace).rows) assert.ok(seen.has(row.seq), row.rowId);
  });
  fc.assert(property);
});

test("unknown or malformed input never throws", () => {
  const junk = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom("__proto__", "9999-99-99T99:99:99Z", 1e308),
  );
  const spoil = (keys: string[]) => fc.dictionary(fc.constantFrom(...keys), junk);
  const eventKeys =
    "seq sourceSeq type label status message createdAt runId commandId itemId command exitCode";
  const event = fc.oneof(
    junk,
    fc.tuple(draft, spoil(eventKeys.split(" "))).map(([a, b]) => ({ ...a, ...b })),
  );
  const traceKeys =
    "events traceId status startedAt finishedAt finalResponse agentRun session error eventCount";
  const trace = fc.oneof(
    junk,
    fc.tuple(fc.array(event), spoil(traceKeys.split(" "))).map(([events, b]) => ({ events, ...b })),
  );
  const property = fc.property(trace, (input) => {
    for (const row of traceRows(input, { noise: true }).rows)
      assert.doesNotMatch(row.header, /NaN|undefined/);
    traceView(input, { tail: 2 });
    assert.equal(turnOutcome({ result: input, trace: input, previous: input }).completion.live, false);
    composerPolicy({ workspace: input, session: input });
    assert.notEqual(responseFailure({ status: 500, body: input }), null);
  });
  fc.assert(property);
});

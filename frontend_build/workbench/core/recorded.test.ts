// Traces and results as the recorded versions of cloud-api give them.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { fromResult, startPoll, stepPoll, traceRows, traceView, turnOutcome } from "./index.ts";
import {
  at,
  type Draft,
  numbered,
  own,
  phase,
  request,
  running,
  say,
  toolEnd,
  toolStart,
} from "./samples.testing.ts";

const kinds = (trace: unknown) => traceRows(trace).rows.map((row) => row.kind);
const dropped = (trace: unknown) =>
  traceRows(trace).warnings.find(({ kind }) => kind === "events_dropped")?.count;
const calls = (count: number) =>
  Array.from({ length: count }, (_, n) => [
    toolStart(`c${n}`, `step ${n}`),
    toolEnd(`c${n}`, `step ${n}`, "ok"),
  ]).flat();

/** The newest 6,000 events of a run that cloud-api relays repeatedly, each time from its first event. */
function capped(run: Draft[], cutAt: number) {
  const events = Array.from({ length: 6000 }, (_, n) => ({ ...run[(cutAt + n) % run.length], seq: 901 + n }));
  return running([], { events, eventCount: 6000 });
}

test("wherever the cap cuts a repeated run, its rows are those of the whole run", () => {
  const run = numbered([
    phase("codex-app-server-starting"),
    say("First."),
    ...calls(5),
    say("Then."),
    say("First.Then."),
  ]);
  const drawn = (trace: unknown) => traceRows(trace).rows.map(({ header, body }) => [header, body]);
  const property = fc.property(fc.nat(run.length - 1), (cutAt) => {
    const trace = capped(run, cutAt);
    assert.deepEqual(drawn(trace), drawn(running([], { events: run })));
    assert.deepEqual(traceRows(trace).warnings, [{ kind: "events_dropped", count: 900 }]);
  });
  fc.assert(property, { seed: 4, numRuns: 30 });
});

test("the cursor pages through a capped trace from its true start", () => {
  const trace = capped(numbered([phase("codex-app-server-starting"), ...calls(5)]), 6);
  const seen: string[] = [];
  for (let afterSeq = 0, more = true; more; ) {
    const { rows, cursor } = traceView(trace, { afterSeq, limit: 2 });
    seen.push(...rows.map((row) => row.tool?.command ?? row.kind));
    [afterSeq, more] = [cursor.nextAfterSeq, cursor.hasMore];
  }
  assert.deepEqual(seen, ["setup", "step 0", "step 1", "step 2", "step 3", "step 4"]);
});

test("cloud-api's own events keep their place among those of a run that is put in order", () => {
  const steer = (message: string) => own("backend", "agentrun:steer:accepted", { message });
  const relayed = (sourceSeq: number) => say(`<${sourceSeq}>`, { sourceSeq });
  const events = numbered([
    steer("a"),
    relayed(3),
    relayed(4),
    relayed(1),
    steer("b"),
    relayed(2),
    relayed(5),
  ]);
  const trace = running([], { events: events.map((event) => ({ ...event, seq: event.seq + 50 })) });
  assert.deepEqual(
    traceRows(trace).rows.map((row) => row.body),
    ["<1>", "<2>", "a", "<3>", "<4>", "b", "<5>"],
  );
});

test("events are called dropped only when the count or the cap shows it", () => {
  const from = (seq: number, more: Draft = {}) => running([say("Here.", { seq })], more);
  assert.equal(dropped(from(10_375)), undefined);
  assert.equal(dropped(from(10_375, { eventCount: 1 })), undefined);
  assert.equal(dropped(from(901, { eventCount: 901 })), 900);
  assert.equal(dropped(running([request()], { eventCount: 1568 })), undefined);
});

const user = (message: string): Draft => ({ label: "agentrun:user:message", message });
const tool = (itemId: string, more: Draft): Draft => ({
  label: "agentrun:tool:commandExecution",
  itemId,
  ...more,
});

test("July's labels are a prompt, a steer and commands", () => {
  const { rows } = traceRows(
    running([
      user("Build it."),
      tool("a", { command: "/bin/sh -lc 'make'" }),
      tool("a", { exitCode: 2 }),
      user("Use -O0."),
      tool("b", { command: "ls", message: "ls", exitCode: 0 }),
      tool("c", { command: "flash" }),
    ]),
  );
  assert.deepEqual(
    rows.map(({ rowId, kind, header, body }) => [rowId, kind, header.slice(9), body]),
    [
      ["event:1", "prompt", " 用户消息", "Build it."],
      ["tool:a", "tool", "total=00:00:02 fail commandExecution", "make\nexitCode=2"],
      ["event:4", "steer", "total=00:00:03 run agentrun:user:message", "Use -O0."],
      ["tool:b", "tool", "total=00:00:04 ok commandExecution", "ls\nexitCode=0"],
      ["tool:c", "tool", "total=00:00:05 run commandExecution", "flash"],
    ],
  );
});

test("a retry that calls itself terminal ends nothing", () => {
  const retry = { type: "error", label: "agentrun:error:provider-unavailable", terminal: true };
  const end = { label: "agentrun:terminal:failed", terminal: true, message: "No credit is left." };
  const terminal = (status: string) =>
    traceRows(running([retry, end], { status })).rows.map((row) => row.terminal);
  assert.deepEqual(
    [terminal("running"), terminal("failed")],
    [
      [undefined, undefined],
      [undefined, true],
    ],
  );
  const { failure } = turnOutcome({
    result: { status: "failed" },
    trace: running([{ ...retry, message: "AgentRun error" }, end]),
  });
  assert.deepEqual([failure?.category, failure?.message], ["provider", "No credit is left."]);
});

for (const [body, status] of [
  [{ status: "admitted" }, "running"],
  [{ status: "projecting" }, "running"],
  [{ status: "admitted", terminal: false, lastEvent: { terminal: true } }, "running"],
  [{ status: "completed" }, "completed"],
  [{ status: "timed_out", terminal: true }, "failed"],
  [{ status: "sealed", terminal: true, agentRun: { terminalStatus: "cancelled" } }, "canceled"],
  [{ terminal: true, finalResponse: { status: "completed" } }, "completed"],
] as const) {
  test(`a 200 with ${JSON.stringify(body)} is a turn that is ${status}`, () => {
    const { state } = stepPoll(startPoll({ traceId: "trc_1", now: 0 }).state, {
      type: "response",
      now: 1,
      response: { status: 200, body },
    });
    assert.deepEqual([state.turnEnded, turnOutcome({ result: body }).status], [status !== "running", status]);
  });
}

test("a turn's `message` is its prompt and never its reply, which the trace takes from the result", () => {
  const result = { status: "completed", message: "Build it.", finalResponse: { text: "Built." } };
  assert.deepEqual([turnOutcome({ result }).prompt, turnOutcome({ result }).reply], ["Build it.", "Built."]);
  assert.equal(turnOutcome({ result: { ...result, accepted: true } }).prompt, null);
  const trace = { startedAt: at(0), events: numbered([say("Built.")]) };
  assert.deepEqual(kinds({ ...trace, ...fromResult(trace, result) }), ["final"]);
  assert.deepEqual(fromResult({ ...trace, status: "running" }, result), {});
});

test("a July steer keeps its command's events, and an earlier command's prompt is not this turn's", () => {
  const events = [
    { ...user("Earlier."), commandId: "cmd_old" },
    user("Build it."),
    { ...user("Use -O0."), commandId: "cmd_s" },
    say("Steered.", { commandId: "cmd_s" }),
  ];
  assert.deepEqual(kinds(running(events, { agentRun: { commandId: "cmd_a" } })), [
    "prompt",
    "steer",
    "assistant",
  ]);
});

test("a capped trace puts a repeated request first, and hides a message that restates dropped ones too", () => {
  const [kept, next] = ["Checking page twenty.", "Checking page forty."];
  const events = [say(kept, { seq: 901 }), say(next), request(), say(`Checking page zero.${kept}${next}`)];
  assert.deepEqual(kinds(running(events, { eventCount: 904 })), ["request", "assistant", "assistant"]);
});

test("a completed turn waits a while for a trace that lags, unless its result has the reply", () => {
  function traceReads(result: Draft, lag: number): number {
    let [step, reads, now] = [startPoll({ traceId: "trc_1", now: 0 }), 0, 0];
    while (step.action.type !== "done") {
      const { action, state } = step;
      if (action.type === "wait") now += action.wakeInMs;
      const body = action.what === "trace" ? { status: reads++ < lag ? "running" : "completed" } : result;
      step = stepPoll(
        state,
        action.type === "wait"
          ? { type: "wake", now }
          : { type: "response", now, response: { status: 200, body } },
      );
    }
    return reads;
  }
  const completed = { status: "completed" };
  assert.deepEqual(
    [
      traceReads(completed, 2),
      traceReads(completed, 99),
      traceReads({ ...completed, finalResponse: "Done." }, 2),
    ],
    [3, 5, 1],
  );
});

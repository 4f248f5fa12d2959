import assert from "node:assert/strict";
import { test } from "node:test";
import { redact } from "./redact.ts";
import { traceRows } from "./rows.ts";
import {
  at,
  completed,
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
import { unwrapShell } from "./tools.ts";

const heads = (trace: unknown) => traceRows(trace).rows.map((row) => [row.rowId, row.tone, row.header]);
const bodies = (trace: unknown) => traceRows(trace).rows.map((row) => row.body);
const ids = (trace: unknown) => traceRows(trace).rows.map((row) => row.rowId);

test("a turn reads as request, setup, event, assistant, tool and final reply", () => {
  const make = "/bin/sh -lc 'make all'";
  const trace = completed(
    [
      request(),
      phase("codex-app-server-starting"),
      phase("never-seen-before"),
      say("Building **now**."),
      toolStart("call_1", make),
      toolEnd("call_1", make, "linked"),
    ],
    "# Built",
  );
  assert.deepEqual(heads(trace), [
    ["trace-request:1", "warn", "08:00:00  请求接受"],
    ["trace-setup:2", "source", "08:00:01  会话就绪"],
    ["event:3", "warn", "08:00:02 total=00:00:02 run agentrun:backend:never-seen-before"],
    ["event:4", "ok", "08:00:03  助手消息"],
    ["tool:call_1", "ok", "08:00:05 total=00:00:05 ok commandExecution"],
    ["trace-final-response:7", "ok", "08:00:06  助手最终消息，轮次完成（总耗时 00:00:06）"],
  ]);
  const [, , , message, tool, final] = traceRows(trace).rows;
  assert.deepEqual([message?.bodyFormat, message?.body], ["markdown", "Building **now**."]);
  assert.deepEqual([tool?.seq, tool?.body], [6, "make all\nstdout:\nlinked\nexitCode=0"]);
  assert.deepEqual([tool?.tool?.startedMs, tool?.tool?.durationMs], [4000, 1000]);
  assert.deepEqual([final?.terminal, final?.bodyFormat, final?.body], [true, "markdown", "# Built"]);
});

test("a last message that equals the reply becomes the final row", () => {
  assert.deepEqual(heads(completed([say("Done.")], "Done.")), [
    ["event:1", "ok", "08:00:00  助手最终消息，轮次完成（总耗时 00:00:00）"],
  ]);
});

test("a flattened copy of the reply keeps its row, marked as a preview", () => {
  const reply = "## Flashed\n\nThe board answers on its UART again.";
  const marks = (last: string) => traceRows(completed([say(last)], reply)).rows.map((row) => row.preview);
  assert.deepEqual(marks("## Flashed The board answers on its UART again."), [true, undefined]);
  assert.deepEqual(marks("## Flashed The board answers on its..."), [true, undefined]);
  assert.deepEqual(marks("Flashing..."), [undefined, undefined]);
});

test("a completion with no reply has its own row", () => {
  assert.deepEqual(heads(completed([], null)), [["trace-completion:1", "ok", "08:00:00  轮次完成"]]);
});

test("the reply survives when every event is gone", () => {
  assert.deepEqual(bodies({ status: "completed", finalResponse: { text: "Kept." } }), ["Kept."]);
});

test("a tool that exits 1 is shown as failed", () => {
  assert.deepEqual(heads(running([toolEnd("c", "false", "", 1)])), [
    ["tool:c", "blocked", "08:00:00 total=00:00:00 fail commandExecution"],
  ]);
});

test("a running tool shows its command and no filler; it is interrupted if the turn ends", () => {
  const events = [toolStart("c", "sleep 9")];
  assert.deepEqual(heads(running(events)), [
    ["tool:c", "warn", "08:00:00 total=00:00:00 run commandExecution"],
  ]);
  assert.deepEqual(bodies(running(events)), ["sleep 9"]);
  assert.equal(traceRows(running(events, { status: "canceled" })).rows[0]?.tool?.state, "interrupted");
});

test("a start that comes after its end does not reopen the tool", () => {
  const trace = running([{ ...toolEnd("c", "ls", "a"), sourceSeq: 9 }, toolStart("c", "ls")]);
  assert.deepEqual(bodies(trace), ["ls\nstdout:\na\nexitCode=0"]);
});

test("two calls that share an item id both get a row", () => {
  const trace = running([
    toolStart("c", "a"),
    toolEnd("c", "a", ""),
    toolStart("c", "b"),
    toolEnd("c", "b", ""),
  ]);
  assert.deepEqual(ids(trace), ["tool:c", "tool:c#2"]);
});

for (const [command, script] of [
  ["/bin/sh -lc 'echo \"a\"'", 'echo "a"'],
  ['/bin/sh -lc "ls \'/a b\' \\"\\$HOME\\" \\n"', "ls '/a b' \"$HOME\" \\n"],
  ["/bin/bash -lc 'it'\"'\"'s'", "it's"],
  ["/bin/sh -lc 'it'\\''s'", "it's"],
  ["/bin/sh -lc pwd", "pwd"],
  ["/bin/sh -lc 'cut sho...", "cut sho..."],
  ["/bin/sh -lc 'a' && b", "/bin/sh -lc 'a' && b"],
  ["make", "make"],
] as const) {
  test(`the script of ${command} is ${script}`, () => assert.equal(unwrapShell(command), script));
}

test("errors are shown, even about a rate limit, and the turn goes on", () => {
  const error = { type: "error", label: "agentrun:error:rate-limit", message: "slow down" };
  const trace = running([error, error, say("Back.")]);
  assert.deepEqual(heads(trace)[1], [
    "event:2",
    "blocked",
    "08:00:01 total=00:00:01 fail agentrun:error:rate-limit",
  ]);
  assert.deepEqual([traceRows(trace).status, ids(trace).length], ["running", 3]);
});

test("a trace whose status is `result` has failed, and gets no completion row", () => {
  const { status, rows } = traceRows(running([result("failed")], { status: "result" }));
  assert.deepEqual([status, rows.map((row) => row.kind)], ["failed", ["error"]]);
});

test("both spellings of a cancel are blocked rows", () => {
  const { rows } = traceRows(
    running([{ type: "result", label: "agentrun:terminal:cancelled" }, result("canceled")]),
  );
  assert.deepEqual(
    rows.map((row) => `${row.kind} ${row.tone}`),
    ["canceled blocked", "canceled blocked"],
  );
});

test("noise is hidden and counted, and shown on request but for repeats", () => {
  const events = numbered([
    phase("turn/started"),
    phase("thread/tokenUsage/updated"),
    phase("account/rateLimits/updated"),
    { type: "output", label: "agentrun:output:stdout" },
    say("Hi."),
  ]);
  const trace = { events: [...events, { ...events[4], seq: 6 }, null] };
  const { rows, noiseEventCount, repeatCount } = traceRows(trace);
  assert.deepEqual([rows.length, noiseEventCount, repeatCount], [1, 6, 1]);
  assert.deepEqual(
    traceRows(trace, { noise: true }).rows.map((row) => row.noise),
    ["echo", "usage", "usage", "output", undefined, "malformed"],
  );
});

test("one sourceSeq in two runs is two events", () => {
  const trace = running([
    say("First run.", { sourceSeq: 1 }),
    say("Second.", { sourceSeq: 1, runId: "run_b" }),
  ]);
  assert.equal(ids(trace).length, 2);
});

test("time that runs backwards is clamped and reported", () => {
  const trace = running([phase("a"), phase("b", { createdAt: at(-5) })], { startedAt: at(60) });
  const { rows, warnings, elapsedMs } = traceRows(trace);
  assert.deepEqual([rows.map((row) => row.elapsedMs), elapsedMs], [[0, 0], 0]);
  assert.deepEqual(warnings, [{ kind: "timestamp_rollback", count: 1 }]);
});

test("headers are in UTC, round down, and count hours past a day", () => {
  const trace = running([phase("a", { createdAt: "2026-03-02T18:00:59.999+08:00" })]);
  assert.equal(heads(trace)[0]?.[2], "10:00:59 total=26:00:59 run agentrun:backend:a");
});

test("a trace that has lost its first events says so", () => {
  const { rows, warnings } = traceRows(running([say("Still here.", { seq: 901 })], { eventCount: 901 }));
  assert.deepEqual([rows[0]?.rowId, warnings], ["event:901", [{ kind: "events_dropped", count: 900 }]]);
});

const [A, B, C] = ["I will read the board file.", "Now I build it.", "Flashing next."];
const LONG = "The linker script puts the vector table at the wrong address, so the board never boots up";

for (const [name, messages, shown] of [
  ["glued", [A, B, A + B], [A, B]],
  ["glued, twice over", [A, B, A + B, C, A + B + C], [A, B, C]],
  ["clipped", [A, B, C, `${A}Now I`], [A, B, C]],
  ["clipped, with an ellipsis", [LONG, B, `${LONG}Now...`], [LONG, B]],
  ["clipped inside the first", [LONG, B, `${LONG.slice(0, 85)}...`], [LONG, B]],
  ["with other white space", ["a  b\nc", B, `a b c${B}`], ["a  b\nc", B]],
  ["of one message", [A, A], [A]],
  ["holding a message that we never saw", [A, B, C, `${A + B}Unseen.`], [A, B, C]],
  ["going on further", [A, B, A + B + C], [A, `${B}\n\n${C}`]],
  ["completing a clipped message", [`${LONG}...`, `${LONG} at all.`], [`${LONG} at all.`]],
  ["only beginning alike", ["Step 1", "Step 12"], ["Step 1", "Step 12"]],
  ["only said again later", ["OK.", B, "OK."], ["OK.", B, "OK."]],
  ["only trailing off", ["Checking...", "Checking the UART."], ["Checking...", "Checking the UART."]],
] as const) {
  test(`cumulative messages: ${name}`, () =>
    assert.deepEqual(bodies(running(messages.map((m) => say(m)))), shown));
}

test("a cumulative message that ends with the reply adds nothing", () => {
  assert.deepEqual(bodies(completed([say(A), say(A + C)], C)), [A, C]);
});

test("a cumulative message is recognised when the kept copies are out of order", () => {
  const trace = running([say(B, { sourceSeq: 2 }), say(A + B, { sourceSeq: 3 }), say(A, { sourceSeq: 1 })]);
  assert.deepEqual(bodies(trace), [A, B]);
});

test("an earlier command's tail is hidden; the run's status and a steer are kept", () => {
  const trace = running([
    request(),
    own("backend", "agentrun:command:created", { commandId: "cmd_a" }),
    phase("run-claimed", { commandId: "cmd_old" }),
    own("backend", "agentrun:steer:command-created", { commandId: "cmd_steer" }),
    say("Steered.", { commandId: "cmd_steer" }),
    say("Old tail.", { commandId: "cmd_old" }),
    { type: "result", label: "agentrun:terminal:cancelled", commandId: "cmd_old" },
  ]);
  assert.deepEqual(ids(trace), ["trace-request:1", "event:2", "event:3", "event:4", "event:5"]);
});

test("a steer is kept after the event that named it was dropped", () => {
  const events = [
    say("Old.", { seq: 7000, commandId: "cmd_old" }),
    say("Mine."),
    say("Steered.", { commandId: "cmd_s" }),
  ];
  assert.deepEqual(bodies(running(events, { agentRun: { commandId: "cmd_a" } })), ["Mine.", "Steered."]);
});

test("an API key shows at most its first 12 characters", () => {
  const key = "hwl_live_abcdefghijklmnop";
  const trace = completed([say(`Using ${key}`), toolEnd("c", `login ${key}`, `KEY=${key}`)], key);
  assert.doesNotMatch(JSON.stringify(traceRows(trace, { noise: true })), /hwl_live_abcd/);
  assert.equal(traceRows(trace).reply, "hwl_live_abc…");
});

test("a key is redacted wherever an escape sequence falls, and other text keeps its colours", () => {
  const key = "hwl_live_abcdefghijkl";
  for (let at = 0; at <= key.length; at++)
    assert.equal(redact(`\x1b[01;31m${key.slice(0, at)}\x1b[m\x1b[K${key.slice(at)}`), "hwl_live_abc…");
  assert.equal(redact(`\x1b]8;;http://lab/?${key}\x07link`), "\x1b]8;;http://lab/?hwl_live_abc…\x07link");
  assert.equal(redact("\x1b[01;31merror:\x1b[m"), "\x1b[01;31merror:\x1b[m");
});

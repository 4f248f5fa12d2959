import assert from "node:assert/strict";
import { test } from "node:test";
import { type HttpResponse, responseFailure } from "./failures.ts";
import { turnOutcome } from "./outcome.ts";
import { running } from "./samples.testing.ts";

const agentRun = {
  runId: "run_1",
  commandId: "cmd_2",
  jobName: "job-1",
  providerTrace: { source: "agentrun-v01" },
};
const result = {
  status: "completed",
  traceId: "trc_12345678",
  conversationId: "cnv_1",
  sessionId: "ses_1",
  threadId: null,
  provider: "acme",
  model: "acme-open-source-7b",
  backend: "agentrun-v01/acme",
  agentRun,
  session: { threadId: "t-1" },
};
const trace = { finalResponse: { text: "Done." } };

test("a result with all its evidence is live", () => {
  const { completion, reply, threadId, failure } = turnOutcome({ result, trace });
  assert.deepEqual(completion, { live: true, label: "DEV-LIVE", reasons: [] });
  assert.deepEqual([reply, threadId, failure], ["Done.", "t-1", null]);
});

test("a top-level providerTrace counts too", () => {
  const moved = { ...result, agentRun: {}, providerTrace: agentRun.providerTrace };
  assert.equal(turnOutcome({ result: moved, trace }).completion.live, true);
});

for (const [change, reason] of [
  [{ status: "running" }, "not_completed"],
  [{ provider: "" }, "no_provider"],
  [{ provider: "agentrun-v01" }, "infrastructure_provider"],
  ...["SOURCE", "fixture", "echo", "mock-llm", "local_stub"].map(
    (provider) => [{ provider }, "simulated"] as const,
  ),
  [{ model: "mock" }, "simulated"],
  [{ agentRun: { providerTrace: { source: "fixture" } } }, "simulated"],
  [{ model: null }, "no_model"],
  [{ traceId: null }, "no_trace_id"],
  [{ conversationId: null }, "no_conversation_id"],
  [{ agentRun: { providerTrace: {} } }, "no_provider_trace"],
] as const) {
  test(`${JSON.stringify(change)} is not live`, () => {
    const { completion } = turnOutcome({ result: { ...result, ...change }, trace });
    assert.deepEqual(completion, { live: false, label: "NOT-LIVE", reasons: [reason] });
  });
}

test("with no reply it is not live", () =>
  assert.deepEqual(turnOutcome({ result }).completion.reasons, ["no_reply"]));

const earlier = (run: object, more = {}) => ({
  ...result,
  agentRun: { ...agentRun, commandId: "cmd_1", ...run },
  ...more,
});

for (const [name, flags, previous, kind] of [
  ["the same run and job", {}, earlier({}), "reused"],
  ["the same run on another job", {}, earlier({ jobName: "job-0" }), "replaced"],
  ["another run, whatever the flags say", { runnerReused: true }, earlier({ runId: "run_0" }), "replaced"],
  ["another thread", {}, earlier({ runId: "run_0" }, { session: { threadId: "t-0" } }), "new"],
  ["another session", {}, earlier({ runId: "run_0" }, { sessionId: "ses_0" }), "new"],
  ["flagged as reused", { runnerReused: true }, null, "reused"],
  ["flagged as resumed", { reused: true, runnerReused: false, threadReused: true }, null, "replaced"],
  ["flagged as neither", { runnerReused: false }, null, "new"],
  ["compared with itself", {}, result, "unknown"],
] as const) {
  test(`${name}: the run is ${kind}`, () => {
    const current = { ...result, agentRun: { ...agentRun, ...flags } };
    assert.equal(turnOutcome({ result: current, previous }).run.kind, kind);
  });
}

function failed(failureKind: string, more = {}) {
  const evidence = { providerTrace: { failureKind, failureMessage: "why" } };
  return turnOutcome({ result: { ...result, status: "failed", agentRun: evidence, ...more } }).failure;
}

test("a provider's failure keeps its message, and an unusable session asks for another", () => {
  const failure = failed("provider-unavailable", { session: { status: "failed" } });
  assert.deepEqual(
    [failure?.category, failure?.message, failure?.action],
    ["provider", "why", "choose-session"],
  );
});

test("an eviction names the session that replaces it, and is not a failed session", () => {
  const failure = failed("session-store-evicted");
  assert.deepEqual(
    [failure?.category, failure?.code, failure?.action, failure?.resetSessionId],
    ["session-blocked", "session_storage_evicted", "continue-on-reset", "ses_1-reset-trc_1234"],
  );
  assert.equal(
    failed("session-store-evicted", { error: { nextSessionId: "ses_9" } })?.resetSessionId,
    "ses_9",
  );
  assert.equal(failed("thread-resume-failed")?.category, "session-failed");
});

test("a trace alone tells why its turn failed", () => {
  const events = [{ type: "error", label: "agentrun:error:provider-stream-disconnected", message: "cut" }];
  const { failure } = turnOutcome({ trace: running(events, { status: "result" }) });
  assert.deepEqual([failure?.category, failure?.message], ["provider", "cut"]);
});

const refusal = (status: number, code: string, more = {}) => ({ status, body: { error: { code }, ...more } });

for (const [name, response, want] of [
  ["no response", { status: 0, error: "network" }, "connection client"],
  ["a POST that timed out", { status: 0, error: "timeout" }, "request-timeout client"],
  ["the tunnel's HTML 404", { status: 404, body: null }, "connection client"],
  ["the tunnel's empty 504", { status: 504, body: null }, "connection client"],
  ["a truncated response", { status: 200, body: null }, "connection client"],
  ["cloud-api's 500", refusal(500, "internal"), "backend cloud-api"],
  ["the edge's 502", refusal(502, "upstream_unavailable", { serviceId: "hwlab-cloud-web" }), "backend edge"],
  ["an unknown trace", refusal(404, "trace_not_found"), "rejected cloud-api"],
  ["an expired login", refusal(401, "unauthenticated"), "unauthenticated cloud-api"],
  ["no session", refusal(409, "session_required"), "session-required cloud-api"],
  ["an eviction", refusal(409, "session_storage_evicted"), "session-blocked cloud-api"],
] satisfies [string, HttpResponse, string][]) {
  test(`${name} is ${want}`, () => {
    const failure = responseFailure(response);
    assert.equal(`${failure?.category} ${failure?.source}`, want);
  });
}

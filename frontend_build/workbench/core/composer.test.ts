import assert from "node:assert/strict";
import { test } from "node:test";
import { composerPolicy, type SubmitInput, submitRequest } from "./composer.ts";

const session = {
  sessionId: "ses_1",
  conversationId: "cnv_1",
  threadId: "t-1",
  status: "idle",
  providerProfile: "mine",
};
const workspace = {
  workspaceId: "wsp_1",
  revision: 7,
  providerProfile: "default",
  selectedAgentSessionId: "ses_1",
  activeTraceId: null,
  selectedConversation: {
    ...session,
    lastTraceId: "",
    session: { status: "idle" },
    messages: [{ text: "earlier" }],
  },
};
const busy = { ...workspace, activeTraceId: "trc_run" };

function submit(input: Partial<SubmitInput>) {
  const result = submitRequest({ message: "flash it", traceId: "trc_new", ...input });
  return result.ok ? result.request : result.failure.code;
}

test("with no session selected, a send is refused", () => {
  const empty = { ...workspace, selectedAgentSessionId: null };
  const { sessionRequired, sessionUsable } = composerPolicy({ workspace: empty });
  assert.deepEqual([sessionRequired, sessionUsable], [true, false]);
  assert.equal(submit({ workspace: empty }), "session_required");
});

test("a turn carries the current message, the thread and its session's profile, and nothing else", () => {
  assert.deepEqual(submit({ workspace, session }), {
    method: "POST",
    path: "/v1/agent/chat",
    body: {
      message: "flash it",
      traceId: "trc_new",
      sessionId: "ses_1",
      conversationId: "cnv_1",
      threadId: "t-1",
      providerProfile: "mine",
      workspaceId: "wsp_1",
      expectedWorkspaceRevision: 7,
    },
  });
});

test("the workspace's default profile is never sent", () => {
  assert.doesNotMatch(JSON.stringify(submit({ workspace })), /providerProfile/);
});

test("while a turn runs, a submit steers it", () => {
  const { submitMode, route, targetTraceId } = composerPolicy({ workspace: busy });
  assert.deepEqual([submitMode, route, targetTraceId], ["steer", "/v1/agent/chat/steer", "trc_run"]);
  assert.deepEqual(submit({ workspace: busy }), {
    method: "POST",
    path: "/v1/agent/chat/steer",
    body: { traceId: "trc_run", message: "flash it", steerId: "trc_new" },
  });
});

test("only this session's running turn is steered, and the caller's own knowledge wins", () => {
  const other = { ...session, sessionId: "ses_2" };
  assert.equal(composerPolicy({ workspace: busy, session: other }).submitMode, "turn");
  assert.equal(composerPolicy({ workspace: busy, activeTraceId: null }).submitMode, "turn");
  const running = { ...other, status: "running", usable: false, lastTraceId: "trc_2" };
  assert.equal(composerPolicy({ workspace: busy, session: running }).targetTraceId, "trc_2");
});

for (const [status, code] of [
  ["failed", "session_failed"],
  ["stale", "session_unusable"],
  ["canceled", "session_unusable"],
  ["evicted", "session_storage_evicted"],
]) {
  test(`a ${status} session is not sent to`, () => {
    assert.equal(submit({ workspace: busy, session: { ...session, status } }), code);
  });
}

test("the user may choose to ask again in a canceled session, but not in a failed one", () => {
  assert.deepEqual(submit({ session: { ...session, status: "canceled" }, retry: true }), submit({ session }));
  assert.equal(submit({ session: { ...session, status: "failed" }, retry: true }), "session_failed");
});

test("a failed message leaves its session usable", () => {
  const selectedConversation = {
    ...workspace.selectedConversation,
    status: "failed",
    messages: [{ status: "failed" }],
  };
  assert.equal(composerPolicy({ workspace: { ...workspace, selectedConversation } }).sessionUsable, true);
});

test("a blank message is refused", () =>
  assert.equal(submit({ session, message: " \n" }), "message_required"));

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { sendWith } from "./http.ts";
import * as shapes from "./shapes.ts";

test("no reader throws, whatever a field holds", () => {
  const names = [
    "actor",
    "workspace",
    "selectedConversation",
    "messages",
    "operations",
    "params",
    "users",
    "routes",
    "profiles",
    "blocker",
    "error",
    "id",
    "source",
  ];
  const { body } = fc.letrec((tie) => ({
    body: fc.oneof(
      { maxDepth: 4 },
      fc.jsonValue({ maxDepth: 0 }),
      fc.array(tie("body"), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom(...names), tie("body"), { maxKeys: 5 }),
    ),
  }));
  const readers = Object.entries(shapes).filter(([name]) => name.startsWith("read"));
  assert.ok(readers.length > 8);
  const property = fc.property(body, (value) => {
    for (const [, read] of readers) assert.ok(read(value, ""));
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});

test("a workspace is read with or without its envelope, less the messages of an earlier conversation", () => {
  const messages = [
    { id: "old", conversationId: "cnv_0" },
    { id: "new", conversationId: "cnv_1" },
  ];
  const workspace = {
    workspaceId: "wsp_1",
    revision: 7,
    selectedAgentSessionId: "ses_1",
    selectedConversationId: "cnv_1",
    workspace: { messages },
  };
  for (const body of [workspace, { ok: true, workspace }]) {
    const read = shapes.readWorkspace(body);
    assert.deepEqual([read.revision, read.conversation?.messages.map(({ id }) => id)], [7, ["new"]]);
  }
});

test("a pod is simulated if it or its list says so in any way, and an unexplained operation writes", () => {
  const simulated = (pod: object, list: object) => shapes.readPod(pod, list).simulated;
  assert.equal(simulated({ source: "hwpod-node" }, { simulated: false }), false);
  assert.equal(simulated({ source: { kind: "Fixture" } }, {}), true);
  assert.equal(simulated({}, { source: "fallback" }), true);
  assert.equal(shapes.readPod({ operations: [{ id: "burn" }] }, {}).operations[0]?.writes, true);
});

function responseOf(pieces: Uint8Array[], broken = false, onProgress = () => {}) {
  const body = new ReadableStream({
    pull(controller) {
      const piece = pieces.shift();
      if (piece) controller.enqueue(piece);
      else if (broken) controller.error(new TypeError("reset"));
      else controller.close();
    },
  });
  return sendWith(async () => new Response(body))({ method: "GET", path: "/" }, onProgress).response;
}

test("a response is complete however it is split into chunks, and a truncated one is a network error", async () => {
  const bytes = () => Array.from(new TextEncoder().encode('{"text":"串口"}'), (byte) => Uint8Array.of(byte));
  assert.deepEqual((await responseOf(bytes())).body, { text: "串口" });
  assert.deepEqual(await responseOf(bytes(), true), { status: 0, error: "network" });
});

test("each chunk of a response counts as progress", async () => {
  let count = 0;
  const pieces = ["[1", ",2", "]"].map((piece) => new TextEncoder().encode(piece));
  assert.deepEqual((await responseOf(pieces, false, () => count++)).body, [1, 2]);
  assert.equal(count, 3);
});

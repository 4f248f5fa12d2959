import assert from "node:assert/strict";
import { test } from "node:test";
import { chooseRoute, isMissingRoute, lacks, listedPods } from "./dialect.ts";

/**
 * A client of a cloud-api that has only the paths that match `exists`. `ask` returns the paths that it tried.
 */
function client(exists: RegExp) {
  const state = { missing: [] as string[], exists };
  function ask(path: string, method = "GET"): string[] {
    const tried: string[] = [];
    for (;;) {
      const choice = chooseRoute(state.missing, method, path, tried);
      state.missing = choice.missing;
      if (choice.path === null) return tried;
      tried.push(choice.path);
      if (state.exists.test(choice.path)) return tried;
    }
  }
  return { state, ask };
}

const [OLD, NEW] = ["/v1/agent/chat/trace/", "/v1/agent/traces/"];

test("a moved route is found once, and is then used for every id", () => {
  const { ask } = client(/traces/);
  assert.deepEqual(ask(`${OLD}a`), [`${OLD}a`, `${NEW}a`]);
  assert.deepEqual(ask(`${OLD}$&%2F`), [`${NEW}$&%2F`]);
});

test("an unknown id that gets not_found loses no route, and a backend may change", () => {
  const { ask, state } = client(/chat\/trace\/known/);
  assert.deepEqual(ask(`${OLD}unknown`), [`${OLD}unknown`, `${NEW}unknown`]);
  assert.deepEqual([ask(`${OLD}known`), lacks(state.missing, "trace")], [[`${OLD}known`], false]);
  for (const route of [NEW, OLD]) {
    state.exists = new RegExp(route);
    assert.equal(ask(`${OLD}a`).at(-1), `${route}a`);
    assert.deepEqual(ask(`${OLD}b`), [`${route}b`]);
  }
});

test("a missing feature is requested once, and does not affect other features", () => {
  const { ask, state } = client(/nothing/);
  assert.deepEqual([ask("/v1/agent/sessions"), ask("/v1/agent/sessions")], [["/v1/agent/sessions"], []]);
  assert.deepEqual([lacks(state.missing, "sessions"), lacks(state.missing, "rename")], [true, false]);
  for (const _ of [1, 2]) assert.deepEqual(ask("/v1/agent/sessions", "POST"), ["/v1/agent/sessions"]);
});

test("only cloud-api's own response marks a route as missing", () => {
  const said = (status: number, code: string, more = {}) =>
    isMissingRoute({ status, body: { error: { code }, ...more } });
  assert.deepEqual([said(404, "not_found"), said(405, "method_not_allowed")], [true, true]);
  assert.deepEqual([said(404, "trace_not_found"), said(500, "not_found")], [false, false]);
  assert.equal(said(405, "method_not_allowed", { serviceId: "hwlab-cloud-web" }), false);
  for (const status of [404, 405]) assert.equal(isMissingRoute({ status, body: null }), false);
});

test("a specification is never a ready pod, and offers no job", () => {
  const specs = [
    {
      ok: true,
      status: "discovered",
      hwpodId: "f103",
      metadata: { name: "Bench" },
      source: { kind: "registry" },
    },
    {
      ok: true,
      status: "available",
      name: "qemu",
      spec: { targetDevice: { board: "A9", simulation: true } },
    },
    { ok: false, hwpodId: "h743", blocker: { code: "node_away", summary: "The node is away." } },
  ];
  const pods = listedPods({ availableCount: 3, specs });
  assert.deepEqual(
    pods.map(({ podId, status, simulated, operations }) => [podId, status, simulated, operations.length]),
    [
      ["f103", "unknown", false, 0],
      ["qemu", "unknown", true, 0],
      ["h743", "blocked", false, 0],
    ],
  );
  assert.deepEqual(
    [pods[0].name, pods[1].board, pods[2].blocker.message],
    ["Bench", "A9", "The node is away."],
  );
});

test("one session's not_found stops no other's messages from being saved", () => {
  const { ask } = client(/ses_2/);
  const save = (id: string) => ask(`/v1/agent/sessions/${id}/messages`, "POST").length;
  assert.deepEqual(["ses_1", "ses_1", "ses_2"].map(save), [1, 0, 1]);
});

test("a response that is neither list is not an empty one", () => {
  assert.deepEqual([listedPods({ items: [{}] }), listedPods({ specs: [] })], [null, []]);
});

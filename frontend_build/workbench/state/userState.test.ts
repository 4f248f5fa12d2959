import assert from "node:assert/strict";
import { test } from "node:test";
import { CHAT, DOWN, never, openLab as open } from "./lab.fixture.ts";
import { KEEP_MS } from "./userStorage.ts";

test("when the cookie becomes another user's, the state is that user's and the first user's draft is kept", async () => {
  const { lab, tab, userState } = await open();
  userState.type("mine");
  lab.cloud.actor = "usr_a/b";
  lab.cloud.messages.push({ id: "msg_1", role: "user", sessionId: "ses_1", text: "theirs" });
  await lab.pass(3000);
  assert.deepEqual(userState.entries.value, []);
  assert.equal(tab.userState.composer.text.value, "");
  lab.cloud.actor = "usr_a";
  await lab.pass(3000);
  assert.equal(tab.userState.composer.text.value, "mine");
});

test("a draft leaves the browser after a week, whoever signs in, and a newer format is left alone", async () => {
  const { lab, userState } = await open();
  userState.type("old words");
  lab.stored.set("hwlab.v2.user/usr_a/draft", "newer");
  lab.stored.set("hwlab.v1.user/usr_b/draft", "{damaged");
  lab.time += KEEP_MS + 1;
  lab.cloud.actor = "usr_b";
  await lab.open();
  assert.deepEqual(
    [...lab.stored.keys()].filter((key) => key.includes("user/")),
    ["hwlab.v2.user/usr_a/draft"],
  );
});

test("a draft, a message and a note that the first release stored are all there", async () => {
  const { lab, tab } = await open();
  tab.kill();
  const body = { message: "flash it", traceId: "trc_old", sessionId: "ses_1", threadId: null };
  const failure = {
    category: "connection",
    code: "connection_lost",
    message: "Lost.",
    httpStatus: null,
    source: "client",
  };
  const about = { sessionId: "ses_1", traceId: "trc_old", text: "flash it", failure };
  const request = { method: "POST", path: CHAT, body };
  for (const [name, value] of Object.entries({
    draft: "half a thought",
    "outbox/trc_old": {
      ...about,
      id: "trc_old",
      mode: "turn",
      request,
      earlier: 0,
      sentAt: lab.time,
      state: "unconfirmed",
    },
    "notes/msg_failure_trc_older": {
      ...about,
      id: "msg_failure_trc_older",
      traceId: "trc_older",
      text: "build it",
    },
  }))
    lab.stored.set(`hwlab.v1.user/usr_a/${name}`, JSON.stringify({ savedAt: lab.time, value }));

  const { userState } = await lab.open();
  assert.equal(userState.composer.text.value, "half a thought");
  assert.equal(userState.alert.value?.type, "carried");
  assert.ok(lab.cloud.messages.some(({ text }) => text === "build it"));
  userState.outbox.retry(userState.composer.outgoing.value[0]);
  await lab.pass(0);
  assert.deepEqual(lab.posts(CHAT), [request]);
  assert.deepEqual(lab.cloud.ran(), [["ses_1", "flash it"]]);
});

test("a session list that fails is unknown, and does not keep an ended turn running", async () => {
  const { lab, tab, userState } = await open();
  await tab.send("build it");
  lab.on(/GET .*sessions$/, () => ({ status: 500, body: {} }));
  lab.cloud.end(lab.cloud.turns[0].traceId, "canceled");
  await lab.pass(5000);
  assert.equal(userState.policy.value.sessionStatus, "canceled");
  const { list } = (await lab.open()).userState.workspace;
  assert.deepEqual([list.value.value, list.failure.value?.httpStatus], [null, 500]);
});

test("a poll that is stuck is made again once the conversation says that the turn has ended", async () => {
  const { lab, tab, userState } = await open();
  await tab.send("build it");
  const mend = lab.on(/result/, never);
  await lab.pass(2000);
  mend();
  const { traceId } = lab.cloud.turns[0];
  lab.cloud.end(traceId);
  await lab.pass(6000);
  assert.equal(userState.traces.all.value.get(traceId)?.complete.value, true);
  assert.equal(userState.unseenEnd.value?.id, traceId);
});

test("a trace that is only slow still arrives", async () => {
  const { lab, tab, userState } = await open();
  lab.cloud.turnMs = 1000;
  lab.on(/chat.trace/, (_, serve) => lab.sleep(15_000).then(serve));
  await tab.send("build it");
  await lab.pass(60_000);
  assert.equal(userState.traces.all.value.get(lab.cloud.turns[0].traceId)?.complete.value, true);
});

test("an inactivity note is hidden once its turn has ended", async () => {
  const { lab, tab, userState } = await open();
  tab.workbench.preferences.change({ codeAgentTimeoutMs: 5000 });
  await tab.send("build it");
  const mend = lab.on(/result/, never);
  await lab.pass(10_000);
  const trace = userState.traces.all.value.get(lab.cloud.turns[0].traceId);
  const state = () => [trace?.lost.value?.category, userState.entries.value.map(({ type }) => type)];
  assert.deepEqual(state(), ["inactivity", ["turn", "note"]]);
  mend();
  await lab.pass(60_000);
  assert.deepEqual(state(), [undefined, ["turn"]]);
});

test("the workspace is polled one request at a time, and rarely in a hidden tab", async () => {
  const { lab, userState } = await open();
  const asked = () => lab.calls.splice(0).filter(({ path }) => path.endsWith("/workspace")).length;
  asked();
  await lab.pass(60_000);
  assert.equal(asked(), 24);
  lab.hidden.value = true;
  await lab.pass(60_000);
  assert.equal(asked(), 2);

  lab.intercept = never;
  lab.hidden.value = false;
  for (let press = 0; press < 5; press++) {
    void userState.workspace.refresh();
    await lab.pass(1000);
  }
  assert.equal(asked(), 1);
});

test("a refused check of the login is not repeated in a tight loop", async () => {
  const { lab } = await open();
  lab.intercept = (call, serve) => (call.path.startsWith("/v1") ? { status: 401, body: {} } : serve());
  lab.calls.length = 0;
  await lab.pass(10_000);
  assert.ok(lab.calls.length < 30, `${lab.calls.length} requests`);
});

test("a backend that is half down causes no storm of requests", async () => {
  const { lab } = await open();
  const refusal = { error: { code: "upstream_timeout" }, serviceId: "hwlab-cloud-web" };
  for (const response of [DOWN, { status: 504, body: refusal }]) {
    lab.calls.length = 0;
    lab.intercept = (call, serve) => {
      assert.ok(lab.calls.length < 60, "a storm");
      return call.path.startsWith("/v1") ? response : serve();
    };
    await lab.pass(10_000);
  }
});

test("a read that always fails beside others that work causes no request storm", async () => {
  const { lab } = await open();
  lab.on(/GET/, (_, serve) => lab.sleep(20).then(serve));
  lab.on(/GET .*workspace/, () => DOWN);
  await lab.pass(60_000);
  assert.ok(lab.calls.length < 250, `${lab.calls.length} requests in a minute`);
});

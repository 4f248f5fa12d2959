import assert from "node:assert/strict";
import { test } from "node:test";
import { IDLE_TIMEOUT_MS } from "./apiClient.ts";
import { refusal } from "./cloud.fixture.ts";
import { CHAT, DOWN, loseResponse, never, openLab as open } from "./lab.fixture.ts";
import type { UserState } from "./userState.ts";

const TURN = /POST .*chat$/;
const FLASH = { operation: "flash", dryRun: false, params: {} };
const states = (userState: UserState) =>
  userState.composer.outgoing.value.map(({ state, missing }) => (missing ? "missing" : state));
const texts = ({ cloud }) => cloud.ran().map(([, text]) => text);

test("a read that began before a write does not show that it is missing", async () => {
  const { lab, tab, userState } = await open();
  await tab.send("build it");
  lab.on(/GET .*workspace/, (_, serve) => Promise.resolve(serve()).finally(() => lab.sleep(2000)));
  lab.on(/POST .*steer$/, loseResponse);
  await lab.pass(3000);
  await tab.send("flash it");
  await lab.pass(2000);
  assert.deepEqual(states(userState), ["unknown"]);
  assert.equal(userState.composer.canEdit(userState.composer.outgoing.value[0]), false);
  await lab.pass(10_000);
  assert.deepEqual([states(userState), lab.posts("/messages")], [[], []]);
});

test("a failure is saved once the connection is back, once, and is left out when the message arrives", async () => {
  const { lab, tab, userState } = await open();
  const mend = lab.on(/./, () => DOWN);
  await tab.send("flash it");
  await lab.pass(60_000);
  mend();
  await lab.pass(60_000);
  await lab.open();
  await lab.pass(60_000);
  assert.deepEqual(
    lab.cloud.messages.map(({ kind, title, text }) => [kind, title, text]),
    [["client-failure", "connection", "flash it"]],
  );
  assert.equal(lab.posts(CHAT).length, 1);
  userState.outbox.retry(userState.composer.outgoing.value[0]);
  await lab.pass(0);
  assert.deepEqual(
    userState.entries.value.map(({ type }) => type),
    ["turn"],
  );
});

test("a message that a closed page was sending is offered again by the next page, under the same id", async () => {
  const { lab, tab } = await open();
  const mend = lab.on(TURN, never);
  await tab.send("build it");
  tab.kill();
  const { userState } = await lab.open();
  await lab.pass(IDLE_TIMEOUT_MS + 6000);
  assert.deepEqual(states(userState), ["missing"]);
  mend();
  userState.outbox.retry(userState.composer.outgoing.value[0]);
  const [attempt, repeat] = lab.posts(CHAT);
  assert.deepEqual(repeat, attempt);
});

test("a refused message comes back ahead of its follow-ups and of what was typed meanwhile", async () => {
  const { lab, tab, userState } = await open();
  lab.on(TURN, () => lab.sleep(1000).then(() => refusal(429, "rate_limited")));
  for (const text of ["first", "second", "third"]) await tab.send(text);
  userState.type("and then this");
  await lab.pass(2000);
  assert.equal(userState.composer.text.value, "first\n\nsecond\n\nthird\n\nand then this");
  assert.deepEqual(lab.posts("/steer"), []);
});

test("the refusal of a second attempt does not make the first one refused", async () => {
  const { lab, tab, userState } = await open();
  lab.on(/GET .*workspace/, never);
  lab.on(TURN, loseResponse);
  await tab.send("flash it");
  lab.on(TURN, () => refusal(429, "rate_limited"));
  userState.outbox.retry(userState.composer.outgoing.value[0]);
  await lab.pass(0);
  assert.deepEqual([states(userState), userState.composer.text.value], [["unknown"], ""]);
});

/** The send fails and the user starts to edit it. The original arrives anyway, 4 s later. */
async function editLateMessage(original: string, edited: string) {
  const { lab, tab, userState } = await open();
  lab.cloud.turnMs = 10;
  const mend = lab.on(TURN, (_, serve) => lab.sleep(4000).then(serve) && DOWN);
  await tab.send(original);
  mend();
  userState.composer.edit(userState.composer.outgoing.value[0]);
  userState.type(edited);
  return { lab, tab, userState };
}

for (const [name, edited, enterAtMs, draft, alert] of [
  ["before Enter leaves the composer", "flash it", 8000, "", null],
  ["after an unchanged copy is sent does nothing", "flash it", 1000, "", null],
  ["after an edited copy is sent does nothing", "flash it now", 1000, "", null],
  [
    "just before an edited copy is sent keeps that copy from running",
    "flash it now",
    4100,
    "flash it now",
    "id_conflict",
  ],
]) {
  test(`a late message that arrives ${name}`, async () => {
    const { lab, userState } = await editLateMessage("flash it", edited);
    if (alert) lab.on(/GET/, (_, serve) => lab.sleep(3000).then(serve));
    await lab.pass(enterAtMs);
    void userState.submit();
    await lab.pass(30_000);
    assert.equal(texts(lab).length, 1);
    assert.deepEqual(
      [userState.composer.text.value, userState.alert.value?.failure?.code ?? null],
      [draft, alert],
    );
  });
}

test("a follow-up to a hanging send steers it if it arrived, and comes back if it did not", async () => {
  for (const arrives of [true, false]) {
    const { lab, tab, userState } = await open();
    lab.on(TURN, (_, serve) => (arrives ? serve() && never() : never()));
    await tab.send("build it");
    await tab.send("with -O2");
    await lab.pass(arrives ? 3000 : IDLE_TIMEOUT_MS + 3000);
    assert.deepEqual(texts(lab), arrives ? ["build it", "with -O2"] : []);
    assert.equal(userState.composer.text.value, arrives ? "" : "with -O2");
    assert.equal(userState.alert.value?.failure.code, arrives ? undefined : "turn_not_started");
    assert.equal(lab.posts("/steer").length, Number(arrives));
  }
});

test("equal steers are each delivered, and each found, where cloud-api keeps no steer id", async () => {
  const { lab, tab, userState } = await open();
  await tab.send("build it");
  lab.on(/steer/, async (call) => {
    await lab.sleep(3000);
    lab.cloud.serve({ ...call, body: { ...call.body, steerId: `msg_at_${lab.time}` } });
    return DOWN;
  });
  for (let press = 0; press < 3; press++) await tab.send("again");
  await lab.pass(15_000);
  assert.deepEqual([texts(lab), states(userState)], [["build it", "again", "again", "again"], []]);
});

test("text keeps the meaning that it was typed with when a turn ends or begins before Enter", async () => {
  const { lab, tab, userState } = await open();
  await tab.send("build it");
  const changes = {
    turn_not_running: () => lab.cloud.end(lab.cloud.turns[0].traceId),
    turn_in_progress: () =>
      lab.cloud.serve({
        method: "POST",
        path: CHAT,
        body: { traceId: "cli", sessionId: "ses_1", message: "x" },
      }),
  };
  for (const [code, change] of Object.entries(changes)) {
    userState.type(code);
    change();
    await lab.pass(3000);
    await userState.submit();
    assert.deepEqual([userState.alert.value?.failure.code, userState.composer.text.value], [code, code]);
    userState.type("");
  }
  assert.equal(lab.posts(CHAT).length + lab.posts("/steer").length, 1);
});

test("cancel waits behind no steer, shows that it is under way, and is sent at every press", async () => {
  const { lab, tab, userState } = await open();
  await tab.send("flash it");
  lab.on(/steer/, never);
  for (const text of ["no", "stop"]) await tab.send(text);
  const mend = lab.on(/cancel/, never);
  userState.cancel();
  assert.equal(userState.canceling.value?.state, "sending");
  mend();
  lab.on(/cancel/, loseResponse);
  userState.cancel();
  await lab.pass(0);
  assert.deepEqual([lab.cloud.turns[0].status, userState.canceling.value], ["canceled", undefined]);
});

test("a cancel that overtakes its turn stops it when it arrives", async () => {
  const { lab, tab, userState } = await open();
  lab.on(TURN, (_, serve) => lab.sleep(5000).then(serve));
  await tab.send("flash it");
  userState.cancel();
  await lab.pass(5000);
  assert.equal(lab.cloud.turns[0].status, "canceled");
});

test("a job keeps its id while its outcome is unknown, and the next one gets its own", async () => {
  const { lab, userState } = await open();
  userState.pods.watch();
  userState.pods.toggle("pod_1");
  lab.on(/POST .*jobs/, loseResponse);
  for (const count of [1, 2]) {
    assert.equal(await userState.pods.start("pod_1", FLASH), true);
    await lab.pass(5000);
    assert.equal(lab.cloud.jobs.length, count);
  }

  lab.on(/GET .*jobs/, () => refusal(500, "internal"));
  void userState.pods.start("pod_1", FLASH);
  await lab.pass(5000);
  lab.on(/POST .*jobs/, (_, serve) => serve());
  await userState.pods.start("pod_1", FLASH);
  assert.deepEqual([lab.cloud.jobs.length, userState.pods.repeatedId.value], [3, lab.cloud.jobs[2].jobId]);
});

test("a key whose response was lost is made once, even by a cloud-api that ignores its id", async () => {
  const { lab, userState } = await open();
  const { keys } = userState;
  keys.watch();
  await lab.pass(0);
  const mendList = lab.on(/GET .*keys/, () => DOWN);
  lab.on(/POST .*keys$/, (call) => lab.cloud.serve({ ...call, body: { name: "ci" } }) && DOWN);
  void keys.change({ action: "create", name: "ci" });
  await lab.pass(1000);
  mendList();
  assert.equal(await keys.change({ action: "create", name: "ci" }), true);
  assert.deepEqual(
    keys.keys.value?.map(({ name, secretLost }) => [name, secretLost]),
    [["ci", true]],
  );
});

test("asking twice more for an unconfirmed key, while the list is slow, makes one", async () => {
  const { lab, userState } = await open();
  const create = () => void userState.keys.change({ action: "create", name: "ci" });
  userState.keys.watch();
  const mend = lab.on(/POST .*keys$/, () => DOWN);
  create();
  await lab.pass(0);
  mend();
  lab.on(/GET .*keys/, () => lab.sleep(3000).then(() => DOWN));
  for (const pauseMs of [1000, 20_000]) {
    create();
    await lab.pass(pauseMs);
  }
  assert.equal(lab.cloud.keys.length, 1);
});

test("an invalid secret is not offered, and one key's slow change does not hold up another's", async () => {
  const { lab, userState } = await open();
  const { keys } = userState;
  keys.watch();
  for (const name of ["one", "two", "three"]) await keys.change({ action: "create", name });
  const [one, two, three] = lab.cloud.keys;
  const secrets = () => keys.keys.value?.map(({ secret }) => secret);
  await lab.pass(0);
  assert.deepEqual(secrets(), [three.secret, two.secret, one.secret]);

  lab.on(/GET .*keys/, never);
  lab.on(/regenerate/, loseResponse);
  lab.on(new RegExp(`${two.id}/revoke`), never);
  for (const [action, key] of [
    ["regenerate", one],
    ["revoke", two],
    ["revoke", three],
  ])
    void keys.change({ action, keyId: key.id });
  await lab.pass(0);
  assert.deepEqual([three.status, secrets()], ["revoked", [null, null, null]]);
});

test("an idle second tab does not take slow, queued steers for a closed page's", async () => {
  const { lab, tab, userState } = await open();
  await lab.open();
  await tab.send("build it");
  lab.on(/steer/, (_, serve) => lab.sleep(12_000).then(serve));
  for (const text of "abcd") await tab.send(text);
  await lab.pass(50_000);
  assert.deepEqual(
    [texts(lab), states(userState), lab.posts("/messages")],
    [["build it", ..."abcd"], [], []],
  );
});

test("an edit keeps its id when the box is cleared to retype it, and so does the same text typed anew", async () => {
  const { lab, tab, userState } = await open();
  lab.on(TURN, () => DOWN);
  await tab.send("flash A");
  for (const stops of [false, true]) {
    userState.composer.edit(userState.composer.outgoing.value[0]);
    userState.type("");
    if (stops) userState.composer.stopEditing();
    assert.deepEqual([states(userState), !userState.composer.editing.value], [["missing"], stops]);
    await tab.send("flash B");
  }
  const ids = lab.posts(CHAT).map(({ body }) => body.traceId);
  assert.deepEqual(ids, [ids[0], ids[0], ids[0]]);
});

test("an edit whose original has arrived waits for the user's confirmation, also after a reload", async () => {
  const { lab, tab } = await editLateMessage("flash A", "flash B");
  await lab.pass(15_000);
  tab.kill();
  const next = await lab.open();
  for (const _ of "123") await next.send("flash B!");
  assert.deepEqual([next.userState.composer.originalArrived.value, texts(lab)], [true, ["flash A"]]);
  next.userState.composer.keepAsNew();
  await next.send("flash B");
  assert.deepEqual(texts(lab), ["flash A", "flash B"]);
});

test("the text of a missing turn, typed again while another runs, steers that one", async () => {
  const { lab, tab } = await open();
  const mend = lab.on(TURN, () => DOWN);
  await tab.send("reset the board");
  mend();
  for (const text of ["build it", "reset the board"]) await tab.send(text);
  assert.deepEqual([texts(lab), lab.posts("/steer").length], [["build it", "reset the board"], 1]);
});

test("an edit is never sent as a new message, until its original is discarded", async () => {
  const { lab, tab, userState } = await open();
  const mend = lab.on(TURN, () => DOWN);
  await tab.send("flash A");
  mend();
  await tab.send("build it");
  userState.composer.edit(userState.composer.outgoing.value[0]);
  for (const _ of "123") await tab.send("flash B");
  assert.deepEqual([userState.alert.value?.failure.code, texts(lab)], ["edit_blocked", ["build it"]]);
  userState.outbox.discard(userState.composer.editing.value);
  await tab.send("flash B");
  assert.deepEqual([texts(lab), states(userState)], [["build it", "flash B"], []]);
});

test("edited text comes back even if cloud-api accepts a repeated id with other text", async () => {
  const { lab, tab, userState } = await open();
  lab.on(TURN, () => DOWN);
  await tab.send("flash A");
  userState.composer.edit(userState.composer.outgoing.value[0]);
  lab.on(TURN, () => lab.cloud.serve(lab.posts(CHAT)[0]));
  await tab.send("flash B");
  assert.deepEqual([texts(lab), userState.composer.text.value], [["flash A"], "flash B"]);
});

test("text stays a steer through a reload", async () => {
  const { lab, tab, userState } = await open();
  await tab.send("build it");
  userState.type("no, the other board");
  tab.kill();
  lab.cloud.end(lab.cloud.turns[0].traceId);
  const next = await lab.open();
  await next.userState.submit();
  assert.deepEqual(
    [next.userState.alert.value?.failure.code, texts(lab)],
    ["turn_not_running", ["build it"]],
  );
});

test("two tabs that send their shared draft at the same moment send it once", async () => {
  const { lab, userState } = await open();
  const other = await lab.open();
  userState.type("flash it");
  await lab.pass(0);
  await Promise.all([userState.submit(), other.userState.submit()]);
  await lab.pass(3000);
  assert.deepEqual(texts(lab), ["flash it"]);
});

test("a cancel stops a turn that arrives after it was found missing, but not one that is sent again", async () => {
  for (const again of [false, true]) {
    const { lab, tab, userState } = await open();
    const mend = lab.on(TURN, (_, serve) => lab.sleep(again ? 1e9 : 30_000).then(serve));
    await tab.send("flash it");
    await tab.send("and verify it");
    userState.cancel();
    await lab.pass(25_000);
    assert.deepEqual([states(userState), userState.composer.text.value], [["missing"], "and verify it"]);
    mend();
    if (again) userState.outbox.retry(userState.composer.outgoing.value[0]);
    await lab.pass(10_000);
    assert.deepEqual(
      [lab.cloud.turns[0].status, userState.canceling.value],
      [again ? "running" : "canceled", undefined],
    );
  }
});

test("the cancel of an unconfirmed turn outlives a reload, and the message itself", async () => {
  for (const discards of [false, true]) {
    const { lab, tab, userState } = await open();
    lab.on(TURN, (_, serve) => lab.sleep(40_000).then(serve));
    await tab.send("flash it");
    userState.cancel();
    await lab.pass(25_000);
    if (discards) userState.outbox.discard(userState.composer.outgoing.value[0]);
    else tab.kill();
    const page = discards ? tab : await lab.open();
    await lab.pass(25_000);
    assert.deepEqual([lab.cloud.turns[0].status, page.userState.cancels.items.value], ["canceled", []]);
  }
});

test("without the route for one session, a message left behind is dropped and causes no request storm", async () => {
  const { lab, tab, userState } = await open();
  lab.on(/GET .*sessions.ses_/, () => refusal(404, "not_found"));
  lab.on(TURN, (_, serve) => lab.sleep(1000).then(serve));
  await tab.send("build it");
  await userState.select("ses_2");
  await lab.pass(600_000);
  assert.deepEqual(userState.outbox.items.value, []);
  assert.ok(lab.calls.filter(({ path }) => path.includes("/sessions/")).length < 10);
});

test("a second tab still steers a turn that the first tab has read and it has not", async () => {
  const { lab, tab } = await open();
  const other = await lab.open();
  // The second tab's requests are slow, so the first tab empties the shared outbox before they end.
  const { platform } = other.workbench;
  const { send } = platform;
  const slowly: typeof send = (call) => ({
    response: lab.sleep(900).then(() => send(call).response),
    abort() {},
  });
  Object.assign(platform, { send: slowly });
  lab.on(TURN, (_, serve) => lab.sleep(50).then(serve));
  const modes: string[] = [];
  other.userState.policy.subscribe(({ submitMode }) => submitMode !== modes.at(-1) && modes.push(submitMode));
  await tab.send("flash it");
  await lab.pass(100);
  assert.deepEqual(other.userState.outbox.items.value, []);
  await other.send("and verify");
  await lab.pass(5000);
  assert.deepEqual(modes, ["turn", "steer"]);
  assert.deepEqual([lab.posts(CHAT).length, lab.posts("/steer").length], [1, 1]);
  assert.equal(other.userState.alert.value, null);
});

test("a second tab stops steering a turn that was refused", async () => {
  const { lab, tab } = await open();
  const other = await lab.open();
  lab.on(TURN, () => lab.sleep(100).then(() => refusal(429, "rate_limited")));
  await tab.send("flash it");
  assert.equal(other.userState.policy.value.submitMode, "steer");
  await lab.pass(100);
  assert.deepEqual(
    [other.userState.policy.value.submitMode, other.userState.composer.text.value],
    ["turn", "flash it"],
  );
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { refusal } from "./cloud.fixture.ts";
import type { Desk } from "./desk.ts";
import { CHAT, DOWN, loseResponse, never, openLab as open } from "./lab.fixture.ts";
import { SILENCE_MS } from "./link.ts";

const TURN = /POST .*chat$/;
const FLASH = { operation: "flash", dryRun: false, params: {} };
const states = (desk: Desk) =>
  desk.composer.outgoing.value.map(({ state, missing }) => (missing ? "missing" : state));
const texts = ({ cloud }) => cloud.ran().map(([, text]) => text);

test("a read that began before a write does not show that it is missing", async () => {
  const { lab, tab, desk } = await open();
  await tab.send("build it");
  lab.on(/GET .*workspace/, (_, serve) => Promise.resolve(serve()).finally(() => lab.sleep(2000)));
  lab.on(/POST .*steer$/, loseResponse);
  await lab.pass(3000);
  await tab.send("flash it");
  await lab.pass(2000);
  assert.deepEqual(states(desk), ["unknown"]);
  assert.equal(desk.composer.canEdit(desk.composer.outgoing.value[0]), false);
  await lab.pass(10_000);
  assert.deepEqual([states(desk), lab.posts("/messages")], [[], []]);
});

test("a failure is saved once the connection is back, once, and is left out when the message arrives", async () => {
  const { lab, tab, desk } = await open();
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
  desk.outbox.retry(desk.composer.outgoing.value[0]);
  await lab.pass(0);
  assert.deepEqual(
    desk.entries.value.map(({ type }) => type),
    ["turn"],
  );
});

test("a message that a closed page was sending is offered again by the next page, under the same id", async () => {
  const { lab, tab } = await open();
  const mend = lab.on(TURN, never);
  await tab.send("build it");
  tab.kill();
  const { desk } = await lab.open();
  await lab.pass(SILENCE_MS + 6000);
  assert.deepEqual(states(desk), ["missing"]);
  mend();
  desk.outbox.retry(desk.composer.outgoing.value[0]);
  const [attempt, repeat] = lab.posts(CHAT);
  assert.deepEqual(repeat, attempt);
});

test("a refused message comes back ahead of its follow-ups and of what was typed meanwhile", async () => {
  const { lab, tab, desk } = await open();
  lab.on(TURN, () => lab.sleep(1000).then(() => refusal(429, "rate_limited")));
  for (const text of ["first", "second", "third"]) await tab.send(text);
  desk.type("and then this");
  await lab.pass(2000);
  assert.equal(desk.composer.text.value, "first\n\nsecond\n\nthird\n\nand then this");
  assert.deepEqual(lab.posts("/steer"), []);
});

test("the refusal of a second attempt does not make the first one refused", async () => {
  const { lab, tab, desk } = await open();
  lab.on(/GET .*workspace/, never);
  lab.on(TURN, loseResponse);
  await tab.send("flash it");
  lab.on(TURN, () => refusal(429, "rate_limited"));
  desk.outbox.retry(desk.composer.outgoing.value[0]);
  await lab.pass(0);
  assert.deepEqual([states(desk), desk.composer.text.value], [["unknown"], ""]);
});

/** The send fails and is taken back to edit. It arrives all the same, 4 s later. */
async function editLateMessage(original: string, edited: string) {
  const { lab, tab, desk } = await open();
  lab.cloud.turnMs = 10;
  const mend = lab.on(TURN, (_, serve) => lab.sleep(4000).then(serve) && DOWN);
  await tab.send(original);
  mend();
  desk.composer.edit(desk.composer.outgoing.value[0]);
  desk.type(edited);
  return { lab, tab, desk };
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
    const { lab, desk } = await editLateMessage("flash it", edited);
    if (alert) lab.on(/GET/, (_, serve) => lab.sleep(3000).then(serve));
    await lab.pass(enterAtMs);
    void desk.submit();
    await lab.pass(30_000);
    assert.equal(texts(lab).length, 1);
    assert.deepEqual([desk.composer.text.value, desk.alert.value?.failure?.code ?? null], [draft, alert]);
  });
}

test("a follow-up to a hanging send steers it if it arrived, and comes back if it did not", async () => {
  for (const arrives of [true, false]) {
    const { lab, tab, desk } = await open();
    lab.on(TURN, (_, serve) => (arrives ? serve() && never() : never()));
    await tab.send("build it");
    await tab.send("with -O2");
    await lab.pass(arrives ? 3000 : SILENCE_MS + 3000);
    assert.deepEqual(texts(lab), arrives ? ["build it", "with -O2"] : []);
    assert.equal(desk.composer.text.value, arrives ? "" : "with -O2");
    assert.equal(desk.alert.value?.failure.code, arrives ? undefined : "turn_not_started");
    assert.equal(lab.posts("/steer").length, Number(arrives));
  }
});

test("equal steers are each delivered, and each found, where cloud-api keeps no steer id", async () => {
  const { lab, tab, desk } = await open();
  await tab.send("build it");
  lab.on(/steer/, async (call) => {
    await lab.sleep(3000);
    lab.cloud.serve({ ...call, body: { ...call.body, steerId: `msg_at_${lab.time}` } });
    return DOWN;
  });
  for (let press = 0; press < 3; press++) await tab.send("again");
  await lab.pass(15_000);
  assert.deepEqual([texts(lab), states(desk)], [["build it", "again", "again", "again"], []]);
});

test("text keeps the meaning that it was typed with when a turn ends or begins before Enter", async () => {
  const { lab, tab, desk } = await open();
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
    desk.type(code);
    change();
    await lab.pass(3000);
    await desk.submit();
    assert.deepEqual([desk.alert.value?.failure.code, desk.composer.text.value], [code, code]);
    desk.type("");
  }
  assert.equal(lab.posts(CHAT).length + lab.posts("/steer").length, 1);
});

test("cancel waits behind no steer, shows that it is under way, and is sent at every press", async () => {
  const { lab, tab, desk } = await open();
  await tab.send("flash it");
  lab.on(/steer/, never);
  for (const text of ["no", "stop"]) await tab.send(text);
  const mend = lab.on(/cancel/, never);
  desk.cancel();
  assert.equal(desk.canceling.value?.state, "sending");
  mend();
  lab.on(/cancel/, loseResponse);
  desk.cancel();
  await lab.pass(0);
  assert.deepEqual([lab.cloud.turns[0].status, desk.canceling.value], ["canceled", undefined]);
});

test("a cancel that overtakes its turn stops it when it arrives", async () => {
  const { lab, tab, desk } = await open();
  lab.on(TURN, (_, serve) => lab.sleep(5000).then(serve));
  await tab.send("flash it");
  desk.cancel();
  await lab.pass(5000);
  assert.equal(lab.cloud.turns[0].status, "canceled");
});

test("a job keeps its id while its outcome is unknown, and the next one gets its own", async () => {
  const { lab, desk } = await open();
  desk.pods.watch();
  desk.pods.toggle("pod_1");
  lab.on(/POST .*jobs/, loseResponse);
  for (const count of [1, 2]) {
    assert.equal(await desk.pods.start("pod_1", FLASH), true);
    await lab.pass(5000);
    assert.equal(lab.cloud.jobs.length, count);
  }

  lab.on(/GET .*jobs/, () => refusal(500, "internal"));
  void desk.pods.start("pod_1", FLASH);
  await lab.pass(5000);
  lab.on(/POST .*jobs/, (_, serve) => serve());
  await desk.pods.start("pod_1", FLASH);
  assert.deepEqual([lab.cloud.jobs.length, desk.pods.repeatedId.value], [3, lab.cloud.jobs[2].jobId]);
});

test("a key whose response was lost is made once, even by a cloud-api that ignores its id", async () => {
  const { lab, desk } = await open();
  const { keys } = desk;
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
  const { lab, desk } = await open();
  const create = () => void desk.keys.change({ action: "create", name: "ci" });
  desk.keys.watch();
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

test("a dead secret is not offered, and one key's slow change does not hold up another's", async () => {
  const { lab, desk } = await open();
  const { keys } = desk;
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
  const { lab, tab, desk } = await open();
  await lab.open();
  await tab.send("build it");
  lab.on(/steer/, (_, serve) => lab.sleep(12_000).then(serve));
  for (const text of "abcd") await tab.send(text);
  await lab.pass(50_000);
  assert.deepEqual([texts(lab), states(desk), lab.posts("/messages")], [["build it", ..."abcd"], [], []]);
});

test("an edit keeps its id when the box is cleared to retype it, and so does the same text typed anew", async () => {
  const { lab, tab, desk } = await open();
  lab.on(TURN, () => DOWN);
  await tab.send("flash A");
  for (const stops of [false, true]) {
    desk.composer.edit(desk.composer.outgoing.value[0]);
    desk.type("");
    if (stops) desk.composer.stopEditing();
    assert.deepEqual([states(desk), !desk.composer.editing.value], [["missing"], stops]);
    await tab.send("flash B");
  }
  const ids = lab.posts(CHAT).map(({ body }) => body.traceId);
  assert.deepEqual(ids, [ids[0], ids[0], ids[0]]);
});

test("an edit whose original has arrived waits for the user's word, also after a reload", async () => {
  const { lab, tab } = await editLateMessage("flash A", "flash B");
  await lab.pass(15_000);
  tab.kill();
  const next = await lab.open();
  for (const _ of "123") await next.send("flash B!");
  assert.deepEqual([next.desk.composer.originalArrived.value, texts(lab)], [true, ["flash A"]]);
  next.desk.composer.keepAsNew();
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
  const { lab, tab, desk } = await open();
  const mend = lab.on(TURN, () => DOWN);
  await tab.send("flash A");
  mend();
  await tab.send("build it");
  desk.composer.edit(desk.composer.outgoing.value[0]);
  for (const _ of "123") await tab.send("flash B");
  assert.deepEqual([desk.alert.value?.failure.code, texts(lab)], ["edit_blocked", ["build it"]]);
  desk.outbox.discard(desk.composer.editing.value);
  await tab.send("flash B");
  assert.deepEqual([texts(lab), states(desk)], [["build it", "flash B"], []]);
});

test("edited text comes back even if cloud-api accepts a repeated id with other text", async () => {
  const { lab, tab, desk } = await open();
  lab.on(TURN, () => DOWN);
  await tab.send("flash A");
  desk.composer.edit(desk.composer.outgoing.value[0]);
  lab.on(TURN, () => lab.cloud.serve(lab.posts(CHAT)[0]));
  await tab.send("flash B");
  assert.deepEqual([texts(lab), desk.composer.text.value], [["flash A"], "flash B"]);
});

test("text stays a steer through a reload", async () => {
  const { lab, tab, desk } = await open();
  await tab.send("build it");
  desk.type("no, the other board");
  tab.kill();
  lab.cloud.end(lab.cloud.turns[0].traceId);
  const next = await lab.open();
  await next.desk.submit();
  assert.deepEqual([next.desk.alert.value?.failure.code, texts(lab)], ["turn_not_running", ["build it"]]);
});

test("two tabs that send their shared draft at the same moment send it once", async () => {
  const { lab, desk } = await open();
  const other = await lab.open();
  desk.type("flash it");
  await lab.pass(0);
  await Promise.all([desk.submit(), other.desk.submit()]);
  await lab.pass(3000);
  assert.deepEqual(texts(lab), ["flash it"]);
});

test("a cancel stops a turn that arrives after it was found missing, but not one that is sent again", async () => {
  for (const again of [false, true]) {
    const { lab, tab, desk } = await open();
    const mend = lab.on(TURN, (_, serve) => lab.sleep(again ? 1e9 : 30_000).then(serve));
    await tab.send("flash it");
    await tab.send("and verify it");
    desk.cancel();
    await lab.pass(25_000);
    assert.deepEqual([states(desk), desk.composer.text.value], [["missing"], "and verify it"]);
    mend();
    if (again) desk.outbox.retry(desk.composer.outgoing.value[0]);
    await lab.pass(10_000);
    assert.deepEqual(
      [lab.cloud.turns[0].status, desk.canceling.value],
      [again ? "running" : "canceled", undefined],
    );
  }
});

test("the cancel of an unconfirmed turn outlives a reload, and the message itself", async () => {
  for (const discards of [false, true]) {
    const { lab, tab, desk } = await open();
    lab.on(TURN, (_, serve) => lab.sleep(40_000).then(serve));
    await tab.send("flash it");
    desk.cancel();
    await lab.pass(25_000);
    if (discards) desk.outbox.discard(desk.composer.outgoing.value[0]);
    else tab.kill();
    const page = discards ? tab : await lab.open();
    await lab.pass(25_000);
    assert.deepEqual([lab.cloud.turns[0].status, page.desk.cancels.items.value], ["canceled", []]);
  }
});

test("without the route for one session, a message left behind is let go and causes no storm", async () => {
  const { lab, tab, desk } = await open();
  lab.on(/GET .*sessions.ses_/, () => refusal(404, "not_found"));
  lab.on(TURN, (_, serve) => lab.sleep(1000).then(serve));
  await tab.send("build it");
  await desk.select("ses_2");
  await lab.pass(600_000);
  assert.deepEqual(desk.outbox.items.value, []);
  assert.ok(lab.calls.filter(({ path }) => path.includes("/sessions/")).length < 10);
});

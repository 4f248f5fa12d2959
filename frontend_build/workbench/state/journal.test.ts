import assert from "node:assert/strict";
import { test } from "node:test";
import { refusal } from "./cloud.fixture.ts";
import { CHAT, DOWN, type Lab, loseResponse, openLab } from "./lab.fixture.ts";
import type { UserState } from "./userState.ts";

const TURN = /POST .*chat$/;
const SPARSE = ["june", "july"] as const;

/** Each turn as [prompt, …steers, reply]; a note as its text. */
const shown = ({ entries }: UserState) =>
  entries.value.map((entry) =>
    entry.type === "turn"
      ? [entry.prompt, ...entry.steers, entry.reply].map((message) => message?.text || null)
      : entry.message.text,
  );
const journal = (lab: Lab) => [...lab.stored.keys()].filter((key) => key.includes("/journal/"));
const fromCli = ({ cloud }: Lab, traceId: string) =>
  cloud.serve({ method: "POST", path: CHAT, body: { traceId, sessionId: cloud.selected, message: traceId } });

async function twoTurns(dialect?: string) {
  const { lab, tab, userState } = await openLab(dialect);
  lab.cloud.turnMs = 5000;
  for (const text of ["one", "faster"]) await tab.send(text);
  await lab.pass(10_000);
  await tab.send("two");
  await lab.pass(10_000);
  return { lab, tab, userState };
}
const TWO_TURNS = [
  ["one", "faster", "did one"],
  ["two", "did two"],
];

for (const dialect of [undefined, ...SPARSE]) {
  test(`${dialect ?? "own"}: each message shows once, at once and after a reload`, async () => {
    const { lab, tab, userState } = await twoTurns(dialect);
    assert.deepEqual([shown(userState), userState.outbox.items.value], [TWO_TURNS, []]);
    tab.kill();
    const reloaded = (await lab.open()).userState;
    assert.deepEqual([shown(reloaded), reloaded.localOnly.value], [TWO_TURNS, dialect === "july"]);
  });
}

test("a cloud-api that writes the messages is sent none, and the browser keeps none", async () => {
  const { lab } = await twoTurns();
  assert.deepEqual([lab.posts("/messages"), journal(lab)], [[], []]);
});

test("saved messages reach another browser, and no other session", async () => {
  const { lab, tab } = await twoTurns("june");
  assert.equal(lab.posts("/messages").length, 5);
  tab.kill();
  lab.stored.clear();
  const { userState } = await lab.open();
  assert.deepEqual(shown(userState), TWO_TURNS);
  await userState.select("ses_2");
  await lab.pass(3000);
  assert.deepEqual(shown(userState), []);
});

test("a route that is missing is requested once", async () => {
  const { lab } = await twoTurns("july");
  const asked = (pattern: RegExp) => lab.calls.filter(({ path }) => pattern.test(path)).length;
  assert.deepEqual([/messages$/, /sessions$/, /chat\/trace/].map(asked), [1, 1, 1]);
});

test("a save that is accepted and never shown counts as kept in this browser", async () => {
  const { lab, tab, userState } = await openLab("june");
  lab.on(/POST .*messages$/, () => ({ status: 200, body: {} }));
  await tab.send("one");
  await lab.pass(10_000);
  assert.deepEqual(
    [shown(userState), userState.localOnly.value, lab.posts("/messages").length],
    [[["one", null]], true, 1],
  );
});

test("a save that fails is tried again, ever more seldom, and the page says who has the message", async () => {
  const { lab, tab, userState } = await openLab("june");
  const mend = lab.on(/POST .*messages$/, () => refusal(503, "storage_unavailable"));
  await tab.send("one");
  await lab.pass(10_000);
  assert.deepEqual([lab.cloud.copies, userState.localOnly.value], [[], true]);
  await lab.pass(50_000);
  assert.ok(lab.posts("/messages").length < 6);
  mend();
  await lab.pass(10_000);
  assert.deepEqual(lab.cloud.copies.map(({ text }) => text).sort(), ["did one", "one"]);
  assert.equal(userState.localOnly.value, false);
});

test("messages that cloud-api writes late take the place of the saved ones", async () => {
  const { lab, userState } = await twoTurns("june");
  lab.cloud.writesMessages = true;
  await lab.pass(3000);
  assert.deepEqual([shown(userState), journal(lab)], [TWO_TURNS, []]);
});

test("a placeholder that was left running is settled from its result", async () => {
  const { lab, userState } = await openLab("june");
  fromCli(lab, "old");
  lab.cloud.end("old");
  const about = { traceId: "old", sessionId: "ses_1" };
  lab.cloud.copies.push(
    { id: "msg_a", role: "user", text: "asked long ago", status: "sent", ...about },
    { id: "msg_b", role: "agent", text: "Working on it", status: "running", ...about },
  );
  await lab.pass(6000);
  assert.deepEqual(
    [shown(userState), userState.policy.value.submitMode],
    [[["asked long ago", "did old"]], "turn"],
  );
});

for (const dialect of SPARSE) {
  test(`${dialect}: the CLI's turns stay, in order, after cloud-api has stopped naming them`, async () => {
    const { lab, tab, userState } = await openLab(dialect);
    lab.cloud.turnMs = 4000;
    for (const start of [() => fromCli(lab, "a"), () => tab.send("b"), () => fromCli(lab, "c")]) {
      await start();
      await lab.pass(8000);
    }
    assert.deepEqual(shown(userState), [
      [dialect === "july" ? "a" : null, "did a"],
      ["b", "did b"],
      [dialect === "july" ? "c" : null, "did c"],
    ]);
  });

  test(`${dialect}: a turn whose response was lost is found by its result, and steered`, async () => {
    const { lab, tab, userState } = await openLab(dialect);
    lab.cloud.namesTurns = false;
    lab.on(TURN, loseResponse);
    await tab.send("flash it");
    await lab.pass(30_000);
    assert.deepEqual([shown(userState), userState.outbox.items.value], [[["flash it", null]], []]);
    assert.equal(userState.policy.value.targetTraceId, lab.cloud.running("ses_1").traceId);
  });

  test(`${dialect}: a steer whose response was lost is never called missing`, async () => {
    const { lab, tab, userState } = await openLab(dialect);
    await tab.send("one");
    lab.on(/POST .*steer$/, loseResponse);
    await tab.send("faster");
    await lab.pass(30_000);
    const [steer] = userState.outbox.items.value;
    assert.deepEqual([steer.state, steer.missing, shown(userState)], ["unknown", false, [["one", null]]]);
    assert.ok(steer.untraceable);
  });
}

test("a turn runs from its acceptance on, even if only its slow result says so", async () => {
  const { lab, tab, userState } = await openLab("july");
  lab.cloud.namesTurns = false;
  lab.on(/GET .*result/, (_, serve) => lab.sleep(9000).then(serve));
  await tab.send("one");
  await lab.pass(5000);
  assert.equal(userState.policy.value.submitMode, "steer");
});

test("a failure that cannot be saved is kept, and shown after a reload", async () => {
  const { lab, tab } = await openLab("july");
  lab.on(TURN, () => refusal(409, "too_many_turns"));
  await tab.send("one");
  await lab.pass(5000);
  const { userState } = await lab.open();
  assert.deepEqual([shown(userState), userState.localOnly.value], [["one"], true]);
});

test("a clock that is an hour slow puts no message before an earlier one", async () => {
  const { lab, tab, userState } = await openLab("july");
  lab.cloud.copies.push({
    id: "msg_a",
    role: "user",
    text: "earlier",
    sessionId: "ses_1",
    createdAt: new Date(lab.time + 3_600_000).toISOString(),
  });
  await lab.pass(3000);
  await tab.send("later");
  assert.deepEqual(
    shown(userState).map(([prompt]) => prompt),
    ["earlier", "later"],
  );
});

test("the oldest messages make room, so that a draft always fits", async () => {
  const { lab, tab, userState } = await openLab("july");
  lab.cloud.turnMs = 0;
  for (let turn = 0; turn < 6; turn++) {
    await tab.send(`${turn}`.padEnd(190_000, "x"));
    await lab.pass(3000);
  }
  assert.ok([...lab.stored].join().length < 1_510_000);
  assert.deepEqual(
    shown(userState).flatMap(([prompt]) => prompt?.[0] ?? []),
    ["3", "4", "5"],
  );
});

test("with no list, the sessions that this browser has seen lead back to their turns", async () => {
  const { lab, userState } = await twoTurns("july");
  await userState.select("ses_2");
  await lab.pass(3000);
  const reloaded = (await lab.open()).userState;
  assert.deepEqual(
    reloaded.workspace.sessions.value.map(({ id, title }) => [id, title]),
    [
      ["ses_2", null],
      ["ses_1", "one"],
    ],
  );
  await reloaded.select("ses_1");
  await lab.pass(0);
  assert.deepEqual(shown(reloaded), TWO_TURNS);
});

test("a route that is known to be missing does not change the connection's health", async () => {
  const { lab, tab } = await openLab("july");
  lab.on(/./, () => DOWN);
  await lab.pass(3000);
  await tab.workbench.apiClient.cloud.sessions();
  assert.equal(tab.workbench.apiClient.edge.value, "down");
});

for (const [name, changes] of [
  ["an id", (id: string) => ({ id: `srv_${id}` })],
  ["a status", () => ({ status: "sent" })],
] as const) {
  test(`a saved message that comes back with ${name} of cloud-api's own shows once`, async () => {
    const { lab, tab, userState } = await openLab("june");
    lab.on(/POST .*messages$/, (call) =>
      lab.cloud.serve({ ...call, body: { ...call.body, ...changes(call.body.id) } }),
    );
    lab.cloud.turnMs = 5000;
    await tab.send("one");
    await lab.pass(30_000);
    assert.deepEqual(
      [shown(userState), userState.localOnly.value, lab.posts("/messages").length],
      [[["one", "did one"]], false, 2],
    );
  });
}

test("a turn that gets a trace id of cloud-api's own is followed by that id", async () => {
  const { lab, tab, userState } = await openLab("june");
  lab.on(TURN, (call) => lab.cloud.serve({ ...call, body: { ...call.body, traceId: "theirs" } }));
  await tab.send("one");
  assert.equal(userState.policy.value.targetTraceId, "theirs");
  await lab.pass(70_000);
  assert.deepEqual(shown(userState), [["one", "did one"]]);
});

test("a result that never ends does not lock a session that runs nothing", async () => {
  const { lab, tab, userState } = await openLab("june");
  let status = "timeout";
  lab.on(/GET .*\/old$/, () => ({ status: 200, body: { accepted: true, traceId: "old", status } }));
  fromCli(lab, "old");
  lab.cloud.end("old");
  await lab.pass(5000);
  assert.equal(userState.policy.value.submitMode, "turn");
  status = "running";
  await lab.pass(5000);
  await tab.send("next");
  assert.deepEqual([userState.composer.text.value, userState.policy.value.submitMode], ["next", "turn"]);
});

test("a session that its last result calls failed takes no turn, whatever the workspace says", async () => {
  const { lab, tab, userState } = await openLab("june");
  lab.cloud.namesTurns = false;
  const session = { sessionId: "ses_1", status: "failed" };
  lab.on(/GET .*result/, () => ({ status: 200, body: { accepted: true, status: "failed", session } }));
  await tab.send("one");
  await lab.pass(5000);
  assert.equal(userState.composer.blocker.value?.code, "session_failed");
  assert.equal(userState.workspace.listed("ses_1").status, "failed");
});

test("a steer is not called missing by a cloud-api that is only known to list prompts", async () => {
  const { lab, tab, userState } = await openLab();
  await tab.send("one");
  lab.cloud.messages[0].kind = undefined;
  lab.on(/POST .*steer$/, () => DOWN);
  await tab.send("faster");
  await lab.pass(10_000);
  assert.deepEqual([userState.outbox.items.value[0].untraceable, shown(userState)], [true, [["one", null]]]);
});

test("an idle page stores nothing, and seldom looks for a turn that is missing", async () => {
  const { lab, tab } = await openLab("july");
  lab.on(TURN, () => DOWN);
  await tab.send(`one hwl_live_${"s".repeat(30)}`);
  await lab.pass(10_000);
  const [stored, calls] = [[...lab.stored].join(), lab.calls.length];
  await lab.pass(100_000);
  assert.equal([...lab.stored].join(), stored);
  assert.ok(lab.calls.slice(calls).filter(({ path }) => path.includes("/result/")).length <= 5);
});

test("the session that follows an eviction shows the turns before it, and has a title with no key in it", async () => {
  const { lab, tab, userState } = await openLab("july");
  lab.cloud.turnMs = 0;
  await tab.send(`use hwl_live_${"s".repeat(30)}`);
  await lab.pass(3000);
  lab.cloud.sessions.push({ sessionId: "ses_1-reset-trc_1234" });
  await userState.select("ses_1-reset-trc_1234");
  await lab.pass(3000);
  assert.deepEqual([shown(userState).length, userState.session.value.title], [1, "use hwl_live_sss…"]);
});

test("a list with no titles gets those that this browser knows", async () => {
  const { lab, tab, userState } = await openLab();
  lab.on(/GET .*sessions$/, () => ({ status: 200, body: { sessions: [{ sessionId: "ses_1" }] } }));
  await tab.send("one");
  await lab.pass(3000);
  assert.equal(userState.session.value.title, "one");
});

test("a July reply that is in the turn alone is found there", async () => {
  const { lab, tab, userState } = await openLab("july");
  const response = (body: object) => () => ({ status: 200, body: { status: "completed", ...body } });
  lab.on(/GET .*(result|traces)\//, response({}));
  lab.on(/GET .*turns\//, response({ terminal: true, finalResponse: { text: "found" } }));
  await tab.send("one");
  assert.deepEqual(shown(userState), [["one", "found"]]);
});

test("a turn that arrives after it was edited is shown, and not as a failure", async () => {
  const { lab, tab, userState } = await openLab("june");
  lab.cloud.namesTurns = false;
  const mend = lab.on(TURN, () => DOWN);
  await tab.send("original");
  await lab.pass(3000);
  mend();
  userState.composer.edit(userState.outbox.items.value[0]);
  lab.cloud.serve(lab.posts(CHAT)[0]);
  await tab.send("edited");
  await lab.pass(3000);
  assert.deepEqual([shown(userState), userState.composer.text.value], [[[null, null]], "edited"]);
});

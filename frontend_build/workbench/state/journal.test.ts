import assert from "node:assert/strict";
import { test } from "node:test";
import { refusal } from "./cloud.fixture.ts";
import type { Desk } from "./desk.ts";
import { CHAT, DOWN, type Lab, loseResponse, openLab } from "./lab.fixture.ts";

const TURN = /POST .*chat$/;
const SPARSE = ["june", "july"] as const;

/** Each turn as [prompt, …steers, reply]; a note as its text. */
const shown = ({ entries }: Desk) =>
  entries.value.map((entry) =>
    entry.type === "turn"
      ? [entry.prompt, ...entry.steers, entry.reply].map((message) => message?.text || null)
      : entry.message.text,
  );
const journal = (lab: Lab) => [...lab.stored.keys()].filter((key) => key.includes("/journal/"));
const fromCli = ({ cloud }: Lab, traceId: string) =>
  cloud.serve({ method: "POST", path: CHAT, body: { traceId, sessionId: cloud.selected, message: traceId } });

async function twoTurns(dialect?: string) {
  const { lab, tab, desk } = await openLab(dialect);
  lab.cloud.turnMs = 5000;
  for (const text of ["one", "faster"]) await tab.send(text);
  await lab.pass(10_000);
  await tab.send("two");
  await lab.pass(10_000);
  return { lab, tab, desk };
}
const TWO_TURNS = [
  ["one", "faster", "did one"],
  ["two", "did two"],
];

for (const dialect of [undefined, ...SPARSE]) {
  test(`${dialect ?? "own"}: each message shows once, at once and after a reload`, async () => {
    const { lab, tab, desk } = await twoTurns(dialect);
    assert.deepEqual([shown(desk), desk.outbox.items.value], [TWO_TURNS, []]);
    tab.kill();
    const reloaded = (await lab.open()).desk;
    assert.deepEqual([shown(reloaded), reloaded.onlyHere.value], [TWO_TURNS, dialect === "july"]);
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
  const { desk } = await lab.open();
  assert.deepEqual(shown(desk), TWO_TURNS);
  await desk.select("ses_2");
  await lab.pass(3000);
  assert.deepEqual(shown(desk), []);
});

test("a route that is missing is asked for once", async () => {
  const { lab } = await twoTurns("july");
  const asked = (pattern: RegExp) => lab.calls.filter(({ path }) => pattern.test(path)).length;
  assert.deepEqual([/messages$/, /sessions$/, /chat\/trace/].map(asked), [1, 1, 1]);
});

test("a save that is accepted and never shown counts as kept in this browser", async () => {
  const { lab, tab, desk } = await openLab("june");
  lab.on(/POST .*messages$/, () => ({ status: 200, body: {} }));
  await tab.send("one");
  await lab.pass(10_000);
  assert.deepEqual(
    [shown(desk), desk.onlyHere.value, lab.posts("/messages").length],
    [[["one", null]], true, 1],
  );
});

test("a save that fails is tried again, and nothing is claimed meanwhile", async () => {
  const { lab, tab, desk } = await openLab("june");
  const mend = lab.on(/POST .*messages$/, () => refusal(503, "storage_unavailable"));
  await tab.send("one");
  await lab.pass(10_000);
  assert.deepEqual([lab.cloud.copies, desk.onlyHere.value], [[], false]);
  mend();
  await lab.pass(10_000);
  assert.deepEqual(
    lab.cloud.copies.map(({ text }) => text),
    ["one"],
  );
});

test("messages that cloud-api writes late take the place of the saved ones", async () => {
  const { lab, desk } = await twoTurns("june");
  lab.cloud.writesMessages = true;
  await lab.pass(3000);
  assert.deepEqual([shown(desk), journal(lab)], [TWO_TURNS, []]);
});

test("a placeholder that was left running is settled from its result", async () => {
  const { lab, desk } = await openLab("june");
  fromCli(lab, "old");
  lab.cloud.end("old");
  const about = { traceId: "old", sessionId: "ses_1" };
  lab.cloud.copies.push(
    { id: "msg_a", role: "user", text: "asked long ago", status: "sent", ...about },
    { id: "msg_b", role: "agent", text: "Working on it", status: "running", ...about },
  );
  await lab.pass(6000);
  assert.deepEqual([shown(desk), desk.policy.value.submitMode], [[["asked long ago", "did old"]], "turn"]);
});

for (const dialect of SPARSE) {
  test(`${dialect}: the CLI's turns stay, in order, after cloud-api has stopped naming them`, async () => {
    const { lab, tab, desk } = await openLab(dialect);
    lab.cloud.turnMs = 4000;
    for (const start of [() => fromCli(lab, "a"), () => tab.send("b"), () => fromCli(lab, "c")]) {
      await start();
      await lab.pass(8000);
    }
    assert.deepEqual(shown(desk), [
      [null, "did a"],
      ["b", "did b"],
      [null, "did c"],
    ]);
  });

  test(`${dialect}: a turn whose response was lost is found by its result, and steered`, async () => {
    const { lab, tab, desk } = await openLab(dialect);
    lab.cloud.namesTurns = false;
    lab.on(TURN, loseResponse);
    await tab.send("flash it");
    await lab.pass(30_000);
    assert.deepEqual([shown(desk), desk.outbox.items.value], [[["flash it", null]], []]);
    assert.equal(desk.policy.value.targetTraceId, lab.cloud.running("ses_1").traceId);
  });

  test(`${dialect}: a steer whose response was lost is never called missing`, async () => {
    const { lab, tab, desk } = await openLab(dialect);
    await tab.send("one");
    lab.on(/POST .*steer$/, loseResponse);
    await tab.send("faster");
    await lab.pass(30_000);
    const [steer] = desk.outbox.items.value;
    assert.deepEqual([steer.state, steer.missing, shown(desk)], ["unknown", false, [["one", null]]]);
    assert.ok(steer.untraceable);
  });
}

test("a turn runs from its acceptance on, even if only its slow result says so", async () => {
  const { lab, tab, desk } = await openLab("july");
  lab.cloud.namesTurns = false;
  lab.on(/GET .*result/, (_, serve) => lab.sleep(9000).then(serve));
  await tab.send("one");
  await lab.pass(5000);
  assert.equal(desk.policy.value.submitMode, "steer");
});

test("a failure that cannot be saved is kept, and shown after a reload", async () => {
  const { lab, tab } = await openLab("july");
  lab.on(TURN, () => refusal(409, "too_many_turns"));
  await tab.send("one");
  await lab.pass(5000);
  const { desk } = await lab.open();
  assert.deepEqual([shown(desk), desk.onlyHere.value], [["one"], true]);
});

test("a clock that is an hour slow puts no message before an earlier one", async () => {
  const { lab, tab, desk } = await openLab("july");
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
    shown(desk).map(([prompt]) => prompt),
    ["earlier", "later"],
  );
});

test("the oldest messages make room, so that a draft always fits", async () => {
  const { lab, tab, desk } = await openLab("july");
  lab.cloud.turnMs = 0;
  for (let turn = 0; turn < 6; turn++) {
    await tab.send(`${turn}`.padEnd(190_000, "x"));
    await lab.pass(3000);
  }
  assert.ok([...lab.stored].join().length < 1_510_000);
  assert.deepEqual(
    shown(desk).flatMap(([prompt]) => prompt?.[0] ?? []),
    ["3", "4", "5"],
  );
});

test("with no list, the sessions that this browser has seen lead back to their turns", async () => {
  const { lab, desk } = await twoTurns("july");
  await desk.select("ses_2");
  await lab.pass(3000);
  const reloaded = (await lab.open()).desk;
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

test("a route that is known to be missing says nothing of the link", async () => {
  const { lab, tab } = await openLab("july");
  lab.on(/./, () => DOWN);
  await lab.pass(3000);
  await tab.workbench.link.cloud.sessions();
  assert.equal(tab.workbench.link.edge.value, "down");
});

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import type { Answer } from "../core/index.ts";
import { fakeLab } from "./lab.fixture.ts";
import { SILENCE_MS } from "./link.ts";
import { KEEP_MS } from "./shelf.ts";
import { createWorkbench } from "./workbench.ts";

const CHAT = "/v1/agent/chat";
const DOWN: Answer = { status: 0, error: "network" };
const never = () => new Promise<Answer>(() => {});

async function open(lab = fakeLab()) {
  const workbench = createWorkbench(lab.platform);
  await lab.pass(0);
  const desk = workbench.desk.value;
  assert.ok(desk);
  async function send(text: string): Promise<void> {
    desk?.type(text);
    void desk?.submit();
    await lab.pass(0);
  }
  return { lab, workbench, desk, send };
}

test("whatever happens to each send, a message is never lost and never runs twice", async () => {
  const fates = fc.constantFrom("arrives", "dropped", "answer lost", "refused", "5xx", "silence");
  const property = fc.asyncProperty(fc.array(fates, { minLength: 1, maxLength: 5 }), async (sequence) => {
    const { lab, desk, send } = await open();
    for (const [index, fate] of sequence.entries()) {
      lab.intercept = (call, serve) => {
        if (call.path !== CHAT || fate === "arrives") return serve();
        if (fate === "answer lost") serve();
        if (fate === "refused" || fate === "5xx") return { status: fate === "5xx" ? 500 : 400, body: {} };
        return fate === "silence" ? never() : DOWN;
      };
      const text = `message ${index}`;
      await send(text);
      await lab.pass(SILENCE_MS + 5000);
      const places = [
        ...lab.messages.filter((message) => message.role === "user").map((message) => message.text),
        ...desk.outgoing.value.map((item) => item.text),
        desk.draft.text.value,
      ];
      assert.equal(places.filter((found) => found === text).length, 1, fate);
    }
    assert.equal(lab.posts(CHAT).length, sequence.length);
  });
  await fc.assert(property, { seed: 4, numRuns: 25 });
});

test("a failure is saved once the connection is back, and only once", async () => {
  const { lab, send } = await open();
  lab.intercept = () => DOWN;
  await send("flash it");
  await lab.pass(60_000);
  lab.intercept = (_, serve) => serve();
  await lab.pass(60_000);
  await open(lab);
  await lab.pass(60_000);
  assert.deepEqual(
    lab.messages.map(({ kind, title, text }) => [kind, title, text]),
    [["client-failure", "connection", "flash it"]],
  );
});

test("a message that a closed page was sending is offered again by the next page, under the same id", async () => {
  const first = await open();
  const { lab } = first;
  lab.intercept = (call, serve) => (call.path === CHAT ? never() : serve());
  // A closed page runs no timers.
  const unloaded = createWorkbench({ ...lab.platform, setTimer: () => () => {} });
  first.desk.close();
  await lab.pass(0);
  unloaded.desk.value?.type("build it");
  void unloaded.desk.value?.submit();

  const { desk } = await open(lab);
  await lab.pass(SILENCE_MS + 5000);
  const [item] = desk.outgoing.value;
  assert.equal(item?.state, "unconfirmed");
  lab.intercept = (_, serve) => serve();
  await desk.outbox.send(item);
  const [attempt, repeat] = lab.posts(CHAT);
  assert.deepEqual(repeat, attempt);
});

test("a refused message comes back ahead of what was typed meanwhile", async () => {
  const { lab, desk, send } = await open();
  lab.intercept = (call, serve) => {
    if (call.path !== CHAT) return serve();
    desk.type("and then this");
    return { status: 429, body: {} };
  };
  await send("first this");
  assert.equal(desk.draft.text.value, "first this\n\nand then this");
});

test("when the cookie becomes another user's, the desk is theirs and the first draft waits", async () => {
  const { lab, workbench, desk } = await open();
  desk.type("mine");
  lab.actor = "usr_a/b";
  lab.messages.push({ id: "msg_1", role: "user", text: "theirs" });
  await lab.pass(3000);
  assert.deepEqual(desk.entries.value, []);
  assert.equal(workbench.desk.value?.draft.text.value, "");
  lab.actor = "usr_a";
  await lab.pass(3000);
  assert.equal(workbench.desk.value?.draft.text.value, "mine");
});

test("a draft leaves the browser after a week, whoever signs in, and a newer format is left alone", async () => {
  const { lab, desk } = await open();
  desk.type("old words");
  lab.stored.set("hwlab.v2.user/usr_a/draft", "newer");
  lab.stored.set("hwlab.v1.user/usr_b/draft", "{damaged");
  lab.time += KEEP_MS + 1;
  lab.actor = "usr_b";
  await open(lab);
  assert.deepEqual(
    [...lab.stored.keys()].filter((key) => key.includes("user/")),
    ["hwlab.v2.user/usr_a/draft"],
  );
});

test("a choice of session outlives a turn's rise of the revision, and yields to someone else's choice", async () => {
  const { lab, desk } = await open();
  lab.revision++;
  await desk.select("ses_2");
  assert.equal(lab.selected, "ses_2");
  assert.equal(desk.alert.value, null);

  lab.revision++;
  lab.selected = "ses_3";
  await desk.select("ses_1");
  assert.equal(lab.selected, "ses_3");
  assert.equal(desk.policy.value.sessionId, "ses_3");
});

test("a choice of session just after a turn's end waits for the revision that the end raised", async () => {
  const lab = fakeLab();
  lab.activeTraceId = "trc_1";
  lab.intercept = async ({ path }, serve) => {
    if (path.includes("/result/")) Object.assign(lab, { activeTraceId: null, revision: 2 });
    else if (lab.revision === 2) await new Promise<void>((arrive) => lab.platform.setTimer(arrive, 100));
    return serve();
  };
  const { desk } = await open(lab);
  void desk.select("ses_2");
  await lab.pass(1000);
  assert.equal(lab.selected, "ses_2");
  assert.equal(lab.posts("/workspace").length, 1);
});

test("a session or a job whose answer was lost is asked for again under the same id", async () => {
  const { lab, desk } = await open();
  const order = { operation: "flash", dryRun: false, params: {} };
  for (const lost of [true, false, false]) {
    lab.intercept = (call, serve) => (lost && call.method === "POST" ? DOWN : serve());
    await desk.startSession("scripted");
    await desk.pods.start("pod-1", order);
  }
  for (const path of ["/sessions", "/jobs"]) {
    const [attempt, repeat, another] = lab.posts(path);
    assert.deepEqual(repeat, attempt);
    assert.notDeepEqual(another, repeat);
  }
});

test("the workspace is asked for one request at a time, and rarely in a hidden tab", async () => {
  const { lab, desk } = await open();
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
    void desk.workspace.refresh();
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
  for (const answer of [DOWN, { status: 504, body: refusal }]) {
    lab.calls.length = 0;
    lab.intercept = (call, serve) => {
      assert.ok(lab.calls.length < 60, "a storm");
      return call.path.startsWith("/v1") ? answer : serve();
    };
    await lab.pass(10_000);
  }
});

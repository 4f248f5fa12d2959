import assert from "node:assert/strict";
import { test } from "node:test";
import { readConversation, readSession } from "../api/shapes.ts";
import { refusal } from "./cloud.fixture.ts";
import { CHAT, DOWN, loseResponse, never, openLab as open } from "./lab.fixture.ts";
import { findSessions } from "./sessionSearch.ts";

test("a tab with text stays and says so, an empty one follows, and sending selects the session again", async () => {
  const { lab, tab, userState } = await open();
  const other = await lab.open();
  userState.type("for the first");
  await other.userState.select("ses_2");
  await lab.pass(10_000);
  assert.deepEqual([userState.shownSessionId.value, userState.selection.stayed.value], ["ses_1", true]);
  assert.equal(other.userState.composer.text.value, "");

  await tab.send("for the first");
  await lab.pass(0);
  assert.deepEqual(lab.cloud.ran(), [["ses_1", "for the first"]]);
  assert.deepEqual([lab.cloud.selected, other.userState.shownSessionId.value], ["ses_1", "ses_1"]);
  assert.deepEqual([userState.selection.stayed.value, other.userState.alert.value?.type], [false, "moved"]);
});

test("deleting the text to type it anew does not move the tab, and leaving it empty does", async () => {
  const { lab, userState } = await open();
  userState.type("a typo");
  lab.cloud.select("ses_2");
  await lab.pass(4000);
  userState.type("");
  await lab.pass(2000);
  assert.equal(userState.shownSessionId.value, "ses_1");
  await lab.pass(5000);
  assert.equal(userState.shownSessionId.value, "ses_2");
});

test("on a slow network a click shows its session at once, and no read from before it moves the tab back", async () => {
  const { lab, tab, userState } = await open();
  lab.on(/./, async (_, serve) =>
    lab
      .sleep(700)
      .then(serve)
      .finally(() => lab.sleep(700)),
  );
  await lab.pass(3300);
  const shown = [];
  userState.shownSessionId.subscribe((id) => shown.push(id));
  void userState.select("ses_2");
  await tab.send("flash it");
  await lab.pass(20_000);
  assert.deepEqual(lab.cloud.ran(), [["ses_2", "flash it"]]);
  assert.deepEqual([shown, lab.cloud.selected], [["ses_1", "ses_2"], "ses_2"]);
});

test("a refused message comes back to its own session, wherever the tab is by then", async () => {
  const { lab, tab, userState } = await open();
  lab.on(/POST .*chat$/, () => lab.sleep(1000).then(() => refusal(429, "rate_limited")));
  await tab.send("  indented\n");
  await userState.select("ses_2");
  await lab.pass(2000);
  assert.deepEqual([userState.composer.text.value, userState.drafts.get("ses_1").text], ["", "  indented\n"]);
  assert.equal(userState.alert.value?.sessionId, "ses_1");
});

test("a choice outlives a turn that raises the revision, and yields to a choice made at the same moment", async () => {
  for (const [race, selected] of [
    [null, "ses_2"],
    ["ses_3", "ses_3"],
  ]) {
    const { lab, userState } = await open();
    const stop = lab.on(/PATCH/, (_, serve) => {
      stop();
      lab.cloud.select(race ?? lab.cloud.selected);
      return serve();
    });
    await userState.select("ses_2");
    await lab.pass(0);
    assert.deepEqual([lab.cloud.selected, userState.shownSessionId.value], [selected, selected]);
    assert.equal(userState.alert.value?.failure.code, race ? "workspace_revision_conflict" : undefined);
  }
});

test("a choice is reported as failed only if it did not arrive", async () => {
  for (const [fate, shown, alert] of [
    [loseResponse, "ses_2", undefined],
    [() => DOWN, "ses_1", "select"],
  ]) {
    const { lab, userState } = await open();
    lab.on(/PATCH/, fate);
    await userState.select("ses_2");
    await lab.pass(3000);
    assert.deepEqual([userState.shownSessionId.value, userState.alert.value?.during], [shown, alert]);
  }
});

test("text typed before any session is on screen is not sent to the one that loads", async () => {
  const { lab, tab } = await open();
  tab.kill();
  lab.on(/workspace/, (_, serve) => lab.sleep(1000).then(serve));
  const slow = await lab.open();
  await slow.send("flash it");
  await lab.pass(5000);
  assert.deepEqual([lab.cloud.ran(), slow.userState.composer.text.value], [[], "flash it"]);
  assert.equal(slow.userState.alert.value?.type, "carried");
});

test("only text that its session can never take goes along to a new session", async () => {
  for (const failed of [false, true]) {
    const { lab, userState } = await open();
    Object.assign(lab.cloud.sessions[0], { failed });
    lab.cloud.revision++;
    userState.type("try again");
    await lab.pass(3000);
    await userState.sessions.creations.start({ profile: null });
    assert.deepEqual(
      [userState.drafts.get("ses_1").text, userState.composer.text.value],
      failed ? ["", "try again"] : ["try again", ""],
    );
  }
});

test("a session whose response was lost is opened, and the next one is another", async () => {
  const { lab, userState } = await open();
  const mend = lab.on(/POST .*sessions$/, loseResponse);
  lab.on(/GET .*sessions$/, never);
  for (const count of [4, 5]) {
    assert.equal(await userState.sessions.creations.start({ profile: null }), true);
    mend();
    await lab.pass(3000);
    assert.deepEqual(
      [lab.cloud.sessions.length, userState.shownSessionId.value],
      [count, lab.cloud.sessions.at(-1).sessionId],
    );
    assert.equal(userState.alert.value, null);
  }
});

test("an evicted session ends where its successor begins, and the successor shows both", () => {
  const messages = ["old", "new", "old", "newer", undefined].map((sessionId, id) => ({
    id: `${id}`,
    sessionId,
  }));
  const ids = (sessionId: string) =>
    readConversation({ conversation: { messages } }, sessionId)
      .messages.map(({ id }) => id)
      .join("");
  assert.deepEqual(["old", "new", "newer", "still empty"].map(ids), ["024", "0124", "01234", "01234"]);
});

test("sessions are found by words in any order, by their first message, and by no part of an id", () => {
  const sessions = [
    { sessionId: "ses_42ab", title: "ADC 噪声", firstUserMessagePreview: "The UART prints garbage" },
    { sessionId: "ses_1", firstUserMessagePreview: "Set PB42 high" },
  ].map(readSession);
  const found = (query: string) => findSessions(sessions, query, () => "Idle").map(({ id }) => id);
  for (const query of ["garbage uart", "噪声　ａｄｃ", " SES_42AB "])
    assert.deepEqual(found(query), ["ses_42ab"]);
  assert.deepEqual(found("42"), ["ses_1"]);
  assert.deepEqual(found("uart high"), []);
});

test("the workspace's running turn counts although the list does not name it", async () => {
  const { lab, tab, userState } = await open();
  lab.on(/GET .*sessions$/, () => ({
    status: 200,
    body: { sessions: [{ sessionId: "ses_1", status: "idle" }] },
  }));
  await tab.send("build it");
  await lab.pass(5000);
  assert.equal(userState.policy.value.targetTraceId, lab.cloud.turns[0].traceId);
});

test("an older read of a conversation does not replace a newer one", async () => {
  const { lab, userState } = await open();
  userState.type("stay here");
  lab.cloud.select("ses_2");
  await lab.pass(3000);
  lab.cloud.select("ses_1");
  const mend = lab.on(/GET .*workspace/, (_, serve) =>
    Promise.resolve(serve()).finally(() => lab.sleep(4000)),
  );
  await lab.pass(2200);
  mend();
  lab.cloud.serve({ method: "POST", path: CHAT, body: { traceId: "cli", sessionId: "ses_1", message: "x" } });
  const counts = [];
  userState.entries.subscribe(({ length }) => counts.push(length));
  await lab.pass(10_000);
  assert.deepEqual([counts.at(-1), counts], [1, counts.toSorted()]);
});

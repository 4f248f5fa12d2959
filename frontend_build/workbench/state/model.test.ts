/**
 * A model-based test. Two tabs and the CLI act at random, while requests and responses are delayed, lost and
 * reordered. The model records what the user intended: each unique word that was typed, and the session that
 * was on screen at the time.
 */

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { refusal } from "./cloud.fixture.ts";
import { CHAT, DOWN, fakeLab, type Intercept, type Lab, never, type Tab } from "./lab.fixture.ts";
import { NOTE_PREFIX } from "./turns.ts";

const FATES = [
  "request lost",
  "response lost",
  "no response",
  "arrives late",
  "5xx",
  "5xx after",
  "429",
] as const;
const delays = fc.constantFrom(0, 0, 20, 300, 700, 4000);
const trips = fc.record({
  fate: fc.oneof(
    { weight: 3, arbitrary: fc.constant("arrives") },
    { weight: 1, arbitrary: fc.constantFrom(...FATES) },
  ),
  up: delays,
  down: delays,
});

/** Writes use a separate list of outcomes, with far more failures than the list for the many reads. */
function badLink(lab: Lab, reads, writes): Intercept {
  let count = 0;
  return async ({ method }, serve) => {
    const list = method === "GET" ? reads : writes;
    const { fate, up, down } = list[count++ % list.length];
    await lab.sleep(up);
    if (fate === "request lost") return DOWN;
    if (fate === "5xx") return refusal(503, "storage_unavailable");
    if (fate === "429") return refusal(429, "rate_limited");
    if (fate === "arrives late") {
      // The client sees a failure, but a proxy delivers the request anyway.
      void lab.sleep(2000 + 2 * down).then(serve);
      return DOWN;
    }
    const response = serve();
    await lab.sleep(down);
    if (fate === "no response") return never();
    return fate === "response lost" ? DOWN : fate === "5xx after" ? refusal(500, "internal") : response;
  };
}

class User {
  tabs: Tab[] = [];
  /** Each word, and the session in which it was typed. */
  words = new Map<string, string>();
  /** Words that a tab has shown as delivered. */
  confirmed = new Set<string>();
  /** Sessions that a tab left by itself while they had text in the composer. */
  abandoned: string[] = [];
  /** How many jobs and sessions the user asked for, and how many of them the page has confirmed. */
  jobs = { asked: 0, confirmed: 0 };
  sessions = { asked: 0, confirmed: 0 };
  serial = 0;

  constructor(readonly lab: Lab) {}

  async open(index: number, shown: string | null = null): Promise<void> {
    const tab = this.lab.newTab();
    while (!tab.workbench.userState.value) await this.lab.pass(500);
    const { userState } = tab;
    if (shown) userState.reopen(shown);
    userState.pods.watch();
    userState.pods.toggle("pod_1");
    userState.keys.watch();
    userState.outbox.items.subscribe((messages) => {
      for (const { state, intent } of messages)
        if (state === "confirmed" && !intent.edited)
          for (const word of wordsOf(intent.text)) this.confirmed.add(word);
    });
    let last = userState.shownSessionId.value;
    userState.selection.shownSessionId.subscribe((shown) => {
      if (userState.selection.pending.value === 0 && last && last !== shown && userState.drafts.has(last))
        this.abandoned.push(last);
      last = shown;
    });
    this.tabs[index] = tab;
  }

  type({ userState }: Tab): void {
    if (userState.shownSessionId.value === null) return;
    const word = `<${this.serial++}>`;
    this.words.set(word, userState.shownSessionId.value);
    userState.type(userState.composer.text.value + word);
  }

  /** While the page says that the original of an edit has run after all, the user keeps only what is new. */
  heed({ userState }: Tab): void {
    if (!userState.composer.originalArrived.value) return;
    const ran = this.lab.cloud.ran().join();
    userState.type(
      userState.composer.text.value.replace(/<\d+>/g, (word) => (ran.includes(word) ? "" : word)),
    );
    userState.composer.keepAsNew();
  }

  enter(tab: Tab): void {
    this.heed(tab);
    void tab.userState.submit();
  }

  /** While the page shows a request as not confirmed, repeating it counts as the same request. */
  order(tally, writes, start: () => Promise<boolean>): void {
    if (!writes.items.value.some(({ state }) => state === "sending" || state === "unknown")) tally.asked++;
    void start().then((confirmed) => confirmed && tally.confirmed++);
  }
}

const wordsOf = (text: string) => text.match(/<\d+>/g) ?? [];
const pick = <T>(items: readonly T[], n: number) => items[n % items.length];
const unknowns = ({ userState }: Tab) =>
  userState.composer.outgoing.value.filter(
    (message) => message.state === "unknown" && message !== userState.composer.editing.value,
  );

const ACTIONS: Record<string, (user: User, tab: Tab, n: number) => unknown> = {
  type: (user, tab) => user.type(tab),
  enter: (user, tab) => user.enter(tab),
  send(user, tab) {
    user.type(tab);
    user.enter(tab);
  },
  click: ({ lab }, { userState }, n) => void userState.select(pick(lab.cloud.sessions, n).sessionId),
  cancel: (_, { userState }) => userState.cancel(),
  resume: (_, { userState }) => userState.policy.value.canRetry && userState.resume(),
  sendAgain: (_, tab) =>
    unknowns(tab)
      .slice(0, 1)
      .map((message) => tab.userState.outbox.retry(message)),
  edit: (_, tab) => unknowns(tab).slice(0, 1).map(tab.userState.composer.edit),
  /** Edits and sends without a pause, while the original may still be in flight. */
  editAndSend(user, tab) {
    for (const action of ["edit", "retype", "type", "enter"]) ACTIONS[action](user, tab, 0);
  },
  retype(user, tab) {
    user.heed(tab);
    for (const text of ["", tab.userState.composer.text.value]) tab.userState.type(text);
  },
  reload(user, tab, n) {
    // A page that crashes runs no cleanup.
    if (n % 2) tab.userState.leave();
    tab.kill();
    return user.open(user.tabs.indexOf(tab), tab.userState.shownSessionId.value);
  },
  createSession: (user, { userState: { sessions } }) =>
    user.order(user.sessions, sessions.creations, () => sessions.creations.start({ profile: null })),
  flash: (user, { userState: { pods } }) =>
    user.order(user.jobs, pods.writes, () =>
      pods.start("pod_1", { operation: "flash", dryRun: false, params: {} }),
    ),
  createKey(user, { userState: { keys } }) {
    const again = keys.writesTo("").find(({ state }) => state === "unknown");
    void keys.change(again?.intent ?? { action: "create", name: `key ${user.serial++}` });
  },
  changeKey(_, { userState: { keys } }, n) {
    const key = pick(keys.keys.value ?? [], n);
    if (key) void keys.change({ action: n % 3 ? "regenerate" : "revoke", keyId: key.id });
  },
  cliSelect: ({ lab: { cloud } }, _, n) => cloud.select(pick(cloud.sessions, n).sessionId),
  cliSend(user) {
    const { cloud } = user.lab;
    const body = {
      traceId: `cli_${user.serial++}`,
      sessionId: cloud.selected,
      message: `from the CLI, ${user.serial}`,
    };
    cloud.serve({ method: "POST", path: CHAT, body });
  },
};
// An impatient user follows a write up within seconds, which random steps seldom do.
const FOLLOW_UPS = [
  ["send", "editAndSend"],
  ["send", "sendAgain"],
  ["flash", "flash"],
  ["createSession", "createSession"],
];
for (const [first, second] of FOLLOW_UPS)
  ACTIONS[`${first}, ${second}`] = async (user, tab, n) => {
    ACTIONS[first](user, tab, n);
    await user.lab.pass(200 * n);
    ACTIONS[second](user, tab, n);
  };
const OFTEN = ["send", "send", "send", "type", "enter", "resume", "send, editAndSend", "send, editAndSend"];

const steps = fc.record({
  action: fc.constantFrom(...Object.keys(ACTIONS), ...OFTEN),
  tab: fc.constantFrom(0, 0, 1),
  n: fc.nat(11),
  pauseMs: fc.constantFrom(0, 0, 100, 1000, 3000, 8000),
});

/** The invariants that must hold at every moment. */
function checkSafety({ lab, words, confirmed, abandoned, jobs, sessions }: User): void {
  assert.deepEqual(abandoned, [], "a tab with text stays");
  const ran = lab.cloud.ran().flatMap(([sessionId, text]) => wordsOf(text).map((word) => [word, sessionId]));
  const kept = [...lab.stored].filter(([key]) => !key.includes("/journal/")).join();
  for (const [word, sessionId] of words) {
    const runs = ran.filter(([found]) => found === word).map(([, where]) => where);
    assert.deepEqual(
      runs,
      runs.length > 0 ? [sessionId] : [],
      `${word} runs at most once, and in ${sessionId}`,
    );
    assert.ok(runs.length > 0 || kept.includes(word), `${word} has run, or is kept`);
    assert.ok(runs.length > 0 || !confirmed.has(word), `${word} was confirmed, so it has run`);
  }
  const between = (made: number, { asked, confirmed }) => confirmed <= made && made <= asked;
  assert.ok(between(lab.cloud.jobs.length, jobs), "each confirmed job ran, once");
  assert.ok(between(lab.cloud.sessions.length - 3, sessions), "each confirmed session was made, once");
  assert.equal(
    new Set(lab.cloud.keys.map(({ name }) => name)).size,
    lab.cloud.keys.length,
    "no key is made twice",
  );
}

/** Checks that a tab matches cloud-api once no request is delayed or lost any more. */
function checkTruth({ lab: { cloud }, words }: User, { userState }: Tab): void {
  const shown = userState.shownSessionId.value;
  const ran = cloud.ran().flatMap(([sessionId, text]) => (sessionId === shown ? text : []));
  const entries = userState.entries.value;
  const said = entries.flatMap((entry) =>
    entry.type === "turn" ? [entry.prompt ?? [], ...entry.steers].flat().map(({ text }) => text) : [],
  );
  const arrived = cloud.messages.flatMap(({ role, id, traceId }) => (role === "user" ? [id, traceId] : []));
  // Where cloud-api writes no messages, the text of the CLI's turns is unknown, and so is what became of some writes.
  const untraceable = userState.composer.outgoing.value.filter(
    ({ untraceable, intent }) => untraceable && (!cloud.writesMessages || !arrived.includes(intent.traceId)),
  );
  if (cloud.writesMessages) assert.deepEqual(said, ran, "the conversation");
  else
    assert.deepEqual(
      said.toSorted(),
      ran.filter((text) => said.includes(text)).sort(),
      "only what ran, once",
    );
  for (const { key } of entries)
    assert.ok(!arrived.some((id) => key === NOTE_PREFIX + id), "no failure of what ran");
  assert.equal(
    userState.policy.value.targetTraceId,
    cloud.running(shown)?.traceId ?? null,
    "the running turn",
  );
  for (const { state, missing, intent } of userState.composer.outgoing.value.filter(
    (one) => !untraceable.includes(one),
  )) {
    assert.deepEqual([state, missing], ["unknown", true], "nothing is still on its way");
    assert.ok(!ran.includes(intent.text), "what is shown as missing has not run");
  }
  const visible = [
    ...said,
    // An edit replaced this text, but the original ran after all. Only cloud-api could supply the original
    // text.
    ...cloud.turns
      .filter(({ traceId }) => entries.some((entry) => entry.key === traceId && !entry.prompt))
      .map(({ text }) => text),
    userState.composer.text.value,
    ...userState.composer.outgoing.value.map(({ intent }) => intent.text),
  ];
  const own = [...words].flatMap(([word, sessionId]) => (sessionId === shown ? word : []));
  assert.deepEqual(
    [...new Set(wordsOf(visible.join()))].sort(),
    own.sort(),
    "the session shows its own words, and all",
  );

  assert.equal(
    userState.selection.stayed.value,
    shown !== cloud.selected,
    "it says when the selection is elsewhere",
  );
  assert.ok(
    shown === cloud.selected || userState.hasUnsentWork(shown),
    "with no work it follows the selection",
  );
  const ids = (items, name = "id") => items.map((item) => item[name]).sort();
  if (cloud.writesMessages)
    assert.deepEqual(
      ids(userState.workspace.list.value.value),
      ids(cloud.sessions, "sessionId"),
      "the sessions",
    );
  assert.deepEqual(ids(userState.pods.jobs.value), ids(cloud.jobs, "jobId"), "the jobs");
  for (const { id } of userState.pods.openWrites.value)
    assert.ok(!cloud.jobs.some(({ jobId }) => jobId === id), "no doubt of a job that ran");
  assert.deepEqual(ids(userState.keys.keys.value), ids(cloud.keys), "the keys");
  for (const { id, secret, revoked } of userState.keys.keys.value) {
    const real = cloud.keys.find((key) => key.id === id);
    assert.equal(revoked, real.status === "revoked");
    assert.ok(secret === null || secret === real.secret, "a secret on offer is alive");
  }
}

/** With a reliable network, the user sends all remaining text, and then stops each turn. */
async function finish(user: User): Promise<void> {
  const { lab, words } = user;
  const [tab] = user.tabs;
  const { composer, outbox } = tab.userState;
  lab.cloud.turnMs = 1e9;
  for (const sessionId of new Set(words.values())) {
    ACTIONS.click(
      user,
      tab,
      lab.cloud.sessions.findIndex((session) => session.sessionId === sessionId),
    );
    await lab.pass(500);
    assert.equal(lab.cloud.selected, sessionId, "a click selects");
    for (let round = 0; round < 100 && tab.userState.hasUnsentWork(sessionId); round++) {
      // The user checks in the trace whether the message arrived.
      for (const message of unknowns(tab).filter((one) => one.untraceable)) {
        outbox.discard(message);
        const ran = lab.cloud.ran().join();
        tab.userState.type(
          composer.text.value +
            wordsOf(message.intent.text)
              .filter((word) => !ran.includes(word))
              .join(""),
        );
      }
      for (const action of ["resume", "edit", "enter"]) ACTIONS[action](user, tab, 0);
      // No request is in flight any more, so discarding the original is safe.
      if (composer.editBlocked.value) outbox.discard(composer.editing.value);
      await lab.pass(100);
    }
    tab.userState.cancel();
    await lab.pass(100);
    assert.equal(lab.cloud.running(sessionId), undefined, "a cancel stops the turn");
  }
  const ran = lab.cloud.ran().flatMap(([, text]) => wordsOf(text));
  assert.deepEqual(ran.sort(), [...words.keys()].sort(), "each word has run exactly once");
}

for (const dialect of [undefined, "june", "july"])
  test(`${dialect ?? "own"}: each intent runs once and in its own session, no text is lost, and a quiet page tells the truth`, async () => {
    const sized = { size: "max" } as const;
    const writeTrips = fc.oneof(
      trips,
      fc.record({ fate: fc.constantFrom(...FATES), up: delays, down: delays }),
    );
    const property = fc.asyncProperty(
      fc.array(steps, { maxLength: 40, ...sized }),
      fc.array(trips, { minLength: 1, maxLength: 40, ...sized }),
      fc.array(writeTrips, { minLength: 1, maxLength: 20, ...sized }),
      fc.constantFrom(500, 5000, 25_000, 1e9),
      async (script, reads, writes, turnMs) => {
        const lab = fakeLab(dialect);
        lab.cloud.turnMs = turnMs;
        const user = new User(lab);
        for (const index of [0, 1]) await user.open(index);
        // Login checks are not disrupted, or a reloaded tab might never sign in.
        const mend = lab.on(/ \/v1/, badLink(lab, reads, writes));
        for (const { action, tab, n, pauseMs } of script) {
          await ACTIONS[action](user, user.tabs[tab], n);
          await lab.pass(pauseMs);
          checkSafety(user);
        }
        mend();
        await lab.pass(45_000);
        checkSafety(user);
        for (const tab of user.tabs) checkTruth(user, tab);
        await finish(user);
        checkSafety(user);
      },
    );
    const [seed, numRuns] = [
      Number(process.env.MODEL_SEED ?? 4),
      Number(process.env.MODEL_RUNS ?? (dialect ? 20 : 60)),
    ];
    await fc.assert(property, { seed, numRuns, endOnFailure: true });
  });

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import fc from "fast-check";
import { readConversation } from "../api/shapes.ts";
import type { Row } from "../core/index.ts";
import { quote } from "./commands.ts";
import { formatPageUrl, parsePageUrl } from "./pageUrl.ts";
import { findRows } from "./search.ts";
import { timeline } from "./timeline.ts";
import { groupTurns } from "./turns.ts";

const row = (fields: object) => ({ kind: "event", label: "", elapsedMs: 0, ...fields }) as Row;
const tool = (startedMs: number, elapsedMs: number, state = "ok") =>
  row({ kind: "tool", elapsedMs, tool: { startedMs, state } });

test("the timeline splits a turn into set-up, the agent, commands and failed commands", () => {
  const rows = [
    row({ kind: "setup", elapsedMs: 10 }),
    tool(20, 50),
    tool(30, 60),
    tool(70, 80, "failed"),
    tool(95, 95, "running"),
  ];
  assert.deepEqual(timeline(rows, 100).totals, { setup: 10, agent: 35, tool: 45, failed: 10 });
});

test("the timeline's stretches tile the turn, whatever order the times come in", () => {
  const tools = fc.array(fc.tuple(fc.nat(1000), fc.nat(1000), fc.constantFrom("ok", "failed", "running")));
  const property = fc.property(tools, fc.nat(1000), (times, elapsedMs) => {
    const { stretches, totalMs } = timeline(
      times.map((each) => tool(...each)),
      elapsedMs,
    );
    assert.deepEqual([...stretches.map(({ from }) => from), totalMs], [0, ...stretches.map(({ to }) => to)]);
  });
  fc.assert(property, { seed: 4 });
});

test("messages group into turns, and a saved failure stands apart from its turn", () => {
  const messages = [
    { id: "1", role: "user", traceId: "a" },
    { id: "2", role: "agent", traceId: "a" },
    { id: "3", role: "agent", traceId: "a", kind: "client-failure" },
    { id: "4", role: "user", traceId: "a" },
    { id: "5", role: "user" },
  ];
  const entries = groupTurns(readConversation({ conversation: { messages } }, "ses_1").messages, "b");
  assert.deepEqual(
    entries.map((entry) =>
      entry.type === "turn" ? [entry.key, entry.prompt?.id, entry.steers.length, entry.reply?.id] : entry.key,
    ),
    [["a", "1", 1, "2"], "3", ["5", "5", 0, undefined], ["b", undefined, 0, undefined]],
  );
});

test("a search takes its words literally, and reads only the text that is shown", () => {
  const rows = [row({ body: "GPIOA->ODR |= (1 << 5);" }), row({ body: "anything" })];
  const body = (each: Row) => each.body ?? "";
  const title = (each: Row) => (each === rows[1] ? "请求已受理" : "");
  assert.deepEqual(findRows(rows, "all", " odr |= (1 ", body), rows.slice(0, 1));
  assert.deepEqual(findRows(rows, "all", ".*", body), []);
  assert.deepEqual(
    findRows(rows, "all", "function 'dma'", () => "function ‘dma’"),
    rows,
  );
  assert.deepEqual(findRows(rows, "all", "受理", title), rows.slice(1, 2));
  assert.deepEqual(findRows(rows, "all", "anything", title), []);
});

test("a space in a search matches any run of white space", () => {
  assert.equal(
    findRows([row({})], "all", "37 | dma_start();  |", () => " 37 |    dma_start();\n |").length,
    1,
  );
});

test("any id survives a round trip through the URL, whose path is always the root", () => {
  const property = fc.property(fc.string({ unit: "grapheme", minLength: 1 }), (id) => {
    const url = new URL(formatPageUrl({ session: id, trace: id }), "http://lab.test");
    assert.equal(url.pathname, "/");
    assert.deepEqual(parsePageUrl(url.search), { session: id, trace: id, panel: null });
  });
  fc.assert(property, { seed: 4 });
});

test("a shell reads back exactly the words that were quoted", () => {
  const words = [
    "",
    "it's",
    "$HOME `id` !x",
    "a\nb",
    "~",
    "*",
    "先 断电",
    ...fc.sample(fc.string(), { seed: 4, numRuns: 200 }),
  ];
  const printed = execFileSync("sh", ["-c", `printf '%s\\0' ${words.map(quote).join(" ")}`], {
    encoding: "utf8",
  });
  assert.deepEqual(printed.split("\0").slice(0, -1), words);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { type ComponentChildren, h, isValidElement } from "preact";
import { highlight } from "../markdown/highlight.ts";
import { markdownNodes } from "../markdown/Markdown.tsx";
import { markMatches, textOf } from "./searchMarks.ts";
import { plainOutput } from "./terminal.ts";

const CODES = {
  "GCC's colours": ["\x1b[01;31m\x1b[Kerror: \x1b[m\x1b[Kx", "error: x"],
  "a hyperlink that ends in a bell": ["[\x1b]8;;https://a.test/#W\x07-Wall\x1b]8;;\x07]", "[-Wall]"],
  "one that ends in a backslash": ["[\x1b]8;;https://a.test\x1b\\-Wall\x1b]8;;\x1b\\]", "[-Wall]"],
  "tput's reset": ["ok\x1b(B\x1b[m.", "ok."],
  "codes that were clipped": ["a\x1b]8;;https://a.te\nb\x1b[01;", "a\nb"],
};

for (const [name, [output = "", wanted]] of Object.entries(CODES)) {
  test(`plain output: ${name}`, () => assert.equal(plainOutput(output), wanted));
}

const kinds = (log: string) => highlight(log, "log").flatMap(({ kind }) => kind ?? []);

const LOGS = {
  "a long one": [`${"CC a.c\n".repeat(50_000)}a.c:1: warning: x\na.c:2: error: y`, "warning error"],
  "one huge line": [`${"CC a.c ".repeat(500_000)}warning: x warning: y error: z`, "warning warning error"],
  "one huge line of near misses": [`${" ".repeat(1e6)}x\n^${"^~ ".repeat(1e6)}${"error ".repeat(1e6)}`, ""],
  "source that GCC quotes": ['    9 |   puts("error: x");\n      |   ^~~~', "excerpt excerpt"],
  "source that Clang quotes": ['a.c:9:1: warning: x\nputs("error: x");\n^~~~', "warning excerpt excerpt"],
  "a diff, then a build": ["@@ -1 +1 @@\n error:\n-a\n+b\na.c:2: error: y", "comment removed added error"],
};

for (const [name, [log = "", wanted]] of Object.entries(LOGS)) {
  test(`a log's colours: ${name}`, () => assert.equal(kinds(log).join(" "), wanted));
}

test("colouring a log keeps every character", () => {
  const pieces = ["\n", " ", "^", "|", "error:", "warning:", "@@ -1 +1", "+", "x".repeat(600)];
  const property = fc.property(fc.array(fc.constantFrom(...pieces), { size: "medium" }), (parts) => {
    const spans = highlight(parts.join(""), "log");
    assert.equal(spans.map(({ text }) => text).join(""), parts.join(""));
  });
  fc.assert(property, { seed: 4 });
});

/** The marked text, with ^ where a match begins. */
function marked(node: ComponentChildren): string {
  if (Array.isArray(node)) return node.map(marked).join("");
  if (!isValidElement(node)) return "";
  const { children } = node.props;
  const begins = Reflect.get(node.props, "data-match");
  return node.type === "mark" ? `${begins ? "^" : ""}${children}` : marked(children);
}

const FINDS = {
  "across bold and code": ["Call **`dma_start`** first", "call dma_start f", "^Call dma_start f"],
  "in coloured code": ["```c\nint x = 1;\n```", "int x = 1", "^int x = 1"],
  "an entity as it is shown": ["a &amp; b", "a & b", "^a & b"],
  "not Markdown's own signs": ["**bold**", "*bold", ""],
  "not a link's address": ["[docs](https://a.test)", "a.test", ""],
  "not from one cell into the next": ["|a|b|\n|-|-|", "ab", ""],
};

for (const [name, [text = "", query = "", wanted]] of Object.entries(FINDS)) {
  test(`a search finds ${name}`, () => assert.equal(marked(markMatches(markdownNodes(text), query)), wanted));
}

test("marks cover each match and change no text, however elements split it", () => {
  const text = (minLength: number) => fc.string({ unit: fc.constantFrom(..."ab"), minLength, maxLength: 3 });
  const property = fc.property(fc.array(text(0), { maxLength: 6 }), text(1), (pieces, query) => {
    const spans = pieces.map((piece) => h("span", null, piece));
    const result = markMatches(spans, query);
    assert.equal(marked(result), `^${query}`.repeat(pieces.join("").split(query).length - 1));
    assert.equal(textOf(result).replaceAll("\0", ""), pieces.join(""));
  });
  fc.assert(property, { seed: 4, numRuns: 500 });
});

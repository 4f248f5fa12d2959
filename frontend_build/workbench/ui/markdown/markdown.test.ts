import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import type { ComponentChild, VNode } from "preact";
import { plainOutput } from "../trace/terminal.ts";
import { highlight } from "./highlight.ts";
import { markdownNodes } from "./Markdown.tsx";
import { MAX_MARKDOWN_CHARS } from "./tokens.ts";

type Element = VNode<{ children?: ComponentChild; href?: string; code?: string }>;

/** Prints elements as `name(children)`. No text in these test cases has that form. */
function outline(node: ComponentChild): string {
  if (Array.isArray(node)) return node.map(outline).join("");
  if (typeof node !== "object" || node === null) return String(node ?? "");
  const { type, props } = node as Element;
  if (typeof type !== "string") return `block(${props.code})`;
  return `${type}${props.href ? `[${props.href}]` : ""}(${outline(props.children)})`;
}

function elements(node: ComponentChild): Element[] {
  if (Array.isArray(node)) return node.flatMap(elements);
  return typeof node === "object" && node
    ? [node as Element, ...elements((node as Element).props.children)]
    : [];
}

const CASES = {
  "bold that ends in Chinese punctuation": ["**警告：**先断电", "p(strong(警告：)先断电)"],
  "bold that begins with it": ["请按**“复位”**键", "p(请按strong(“复位”)键)"],
  "bold code between Chinese": ["修改**`main.c`**文件", "p(修改strong(code(main.c))文件)"],
  "two bold runs on a line": ["**注意：**甲，**提示：**乙", "p(strong(注意：)甲，strong(提示：)乙)"],
  "a pointer to a pointer": ["char **argv 和 int **p", "p(char **argv 和 int **p)"],
  "stars in code": ["`**警告：**`", "p(code(**警告：**))"],
  "ranges are not deletions": ["3~5 V, 1~2 A, ~~old~~", "p(3~5 V, 1~2 A, del(old))"],
  "an address before a Chinese comma": [
    "见 https://a.test/x，然后",
    "p(见 a[https://a.test/x](https://a.test/x)，然后)",
  ],
  "an address in quotes": ['{"a":"http://a.test","b":1}', 'p({"a":"a[http://a.test](http://a.test)","b":1})'],
  "an address in a tag": ['<img src="http://a.test/p"> *x*', 'p(<img src="http://a.test/p"> em(x))'],
  "an include": ["#include <stdint.h> and <b>**x**</b>", "p(#include <stdint.h> and <b>strong(x)</b>)"],
  "a block of HTML": ["<div>\n<script>x()</script>\n</div>", "p(<div>br()<script>x()</script>br()</div>)"],
  "entities, in text and not in code": ["a &amp; b `&amp;`", "p(a & b code(&amp;))"],
  "a script link": ["[x](JaVaScRiPt:go())", "p([x](JaVaScRiPt:go()))"],
  "a link to a file on the runner": ["[main.c](/src/main.c)", "p([main.c](/src/main.c))"],
  "an image": ["![x](https://a.test/p.png)", "p(![x](https://a.test/p.png))"],
  "a fence that is not closed yet, with CRLF": ["```c\r\nint a;\r\nint b;", "block(int a;\nint b;)"],
  "a task list": ["- [x] built\n- [ ] flashed", "ul(li(☑ built)li(☐ flashed))"],
};

for (const [name, [text = "", wanted]] of Object.entries(CASES)) {
  test(`Markdown: ${name}`, () => assert.equal(outline(markdownNodes(text)), wanted));
}

test("no text makes an element that can run or load anything", () => {
  const pieces = [
    "<img src=x>",
    "<a href='",
    "![a](",
    "[a](",
    "[a]: ",
    "[a]",
    "<",
    ">",
    ")",
    "javascript:",
    "java&#115;cript:",
    "data:",
    "//",
    "https://a.test",
    "\n",
    "\n\n",
    "**",
    "`",
    "> ",
    "- ",
    "|a|\n|-|\n",
    " ",
  ];
  const allowed = /^(p|h[3-6]|strong|em|del|blockquote|br|hr|code|a|[ou]l|li|div|table|t(head|body|[rhd]))$/;
  const property = fc.property(
    fc.array(fc.constantFrom(...pieces), { maxLength: 20, size: "max" }),
    (parts) => {
      for (const { type, props } of elements(markdownNodes(parts.join("")))) {
        if (typeof type === "string") assert.match(type, allowed);
        if (props.href)
          assert.match(new URL(props.href.slice(0, 8).concat("a")).protocol, /^(https?|mailto):$/);
      }
    },
  );
  fc.assert(property, { seed: 4, numRuns: 500 });
});

test("text too long or too deep to parse is still shown", () => {
  for (const text of [`**${"a".repeat(MAX_MARKDOWN_CHARS)}** end`, `${"> ".repeat(20_000)}end`]) {
    assert.match(outline(markdownNodes(text)).slice(-60), /end\)+$/);
  }
});

test("colouring keeps every character", () => {
  const property = fc.property(
    fc.string({ unit: fc.constantFrom(..."/*\"'\\#\n +-0xif") }),
    fc.constantFrom("c", "sh", "diff"),
    (code, language) => {
      assert.equal(
        highlight(code, language)
          .map(({ text }) => text)
          .join(""),
        code,
      );
    },
  );
  fc.assert(property, { seed: 4 });
  const kinds = highlight('return "//"; // 5', "C").flatMap(({ kind }) => kind ?? []);
  assert.deepEqual(kinds, ["keyword", "string", "comment"]);
});

test("a build log's errors and warnings are marked, and its counts of them are not", () => {
  const lines = {
    "adc.c:37:5: error: implicit declaration": "error",
    "main.c:1:10: fatal error: dma.h: No such file": "error",
    "fw.axf: Error: L6218E: Undefined symbol dma_start": "error",
    "Error[Pe020]: identifier is undefined": "error",
    "adc.o: undefined reference to `dma_start'": "error",
    "make: *** [Makefile:12: all] Error 1": "error",
    "adc.c(9): warning:  #177-D: variable was never used": "warning",
    '"fw.axf" - 0 Error(s), 0 Warning(s).': undefined,
    "*** Using Compiler 'V5.06'": undefined,
    "framing errors: 0": undefined,
  };
  for (const [line, kind] of Object.entries(lines))
    assert.equal(
      highlight(`CC a.c\n${line}\ndone`, "log").find(({ text }) => text === line)?.kind,
      kind,
      line,
    );
});

test("a program's output loses its colour codes and a progress bar's earlier states", () => {
  assert.equal(plainOutput("\u001b[1;31merror\u001b[0m\r\n10%\r50%\r100%\r\n"), "error\n100%");
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { completed, phase, request, running, say, toolEnd } from "./samples.testing.ts";
import { traceView, type ViewOptions } from "./view.ts";

const TRACE = completed([request(), phase("a"), phase("b"), phase("c"), phase("turn/completed")], "Reply.");

for (const [options, seqs, nextAfterSeq] of [
  [{}, [1, 2, 3, 4, 6], 5],
  [{ afterSeq: 3 }, [4, 6], 5],
  [{ afterSeq: 5 }, [], 5],
  [{ tail: 2 }, [4, 6], 5],
  [{ tail: 0 }, [], 0],
  [{ limit: 3 }, [1, 2, 3], 3],
  [{ afterSeq: 2, tail: 2, limit: 1 }, [4], 4],
] satisfies [ViewOptions, number[], number][]) {
  test(`the view ${JSON.stringify(options)}`, () => {
    const view = traceView(TRACE, options);
    assert.deepEqual([view.rows.map((row) => row.seq), view.cursor.nextAfterSeq], [seqs, nextAfterSeq]);
    assert.deepEqual(
      [view.renderedRowCount, view.returnedRowCount, view.noiseEventCount],
      [5, seqs.length, 2],
    );
  });
}

test("long output keeps both ends unless asked for in full; assistant text is never clipped", () => {
  const long = "🔧".repeat(5000);
  const trace = running([toolEnd("c", "make!", long, 2), say(long)]);
  const [tool, message] = traceView(trace).rows;
  assert.match(tool?.body ?? "", /^make!\nstdout:\n🔧+\n…\n🔧+\nexitCode=2$/u);
  assert.deepEqual([tool?.truncated, message?.body], [true, long]);
  assert.equal(traceView(trace, { full: true }).rows[0]?.tool?.output, long);
});

test("a trace id stays one word in the suggested command", () => {
  assert.match(traceView({ traceId: "a; b" }).cursor.nextCommand, /trace 'a; b' --render/);
});

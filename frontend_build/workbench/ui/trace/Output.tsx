import { useLayoutEffect, useRef } from "preact/hooks";
import { highlight } from "../markdown/highlight.ts";
import { coloured, Preformatted } from "../parts/CodeBlock.tsx";

const HUNK = /^@@ -\d+(,\d+)? \+\d/m;

/** A program's output, with its diffs, errors and warnings coloured. A long one opens at its first error or warning. */
export function Output({ text }: { text: string }) {
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const first = (kind: string) => frame.current?.querySelector<HTMLElement>(kind);
    const line = first(".error") ?? first(".warning");
    // Not scrollIntoView, which would move the conversation too.
    line?.parentElement?.scrollTo({ top: line.offsetTop - line.parentElement.clientHeight / 3 });
  }, []);
  return (
    <div ref={frame}>
      <Preformatted look="output">{coloured(highlight(text, HUNK.test(text) ? "diff" : "log"))}</Preformatted>
    </div>
  );
}

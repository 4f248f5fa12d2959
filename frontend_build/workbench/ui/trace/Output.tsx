import { useLayoutEffect, useRef } from "preact/hooks";
import { highlight } from "../markdown/highlight.ts";
import { coloured, Preformatted } from "../parts/CodeBlock.tsx";

const HUNK = /^@@ -\d+(,\d+)? \+\d/m;

/** A program's output, with its diffs, errors and warnings coloured. A long one opens at its first error. */
export function Output({ text }: { text: string }) {
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const error = frame.current?.querySelector<HTMLElement>(".error");
    // Not scrollIntoView, which would move the conversation too.
    error?.parentElement?.scrollTo({ top: error.offsetTop - error.parentElement.clientHeight / 3 });
  }, []);
  return (
    <div ref={frame}>
      <Preformatted look="output">{coloured(highlight(text, HUNK.test(text) ? "diff" : "log"))}</Preformatted>
    </div>
  );
}

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { strings } from "../i18n/index.ts";
import { coloured, Preformatted } from "../parts/CodeBlock.tsx";
import { scrollTo } from "./scroll.ts";

const PREVIEW_LINES = 3;
const PREVIEW_COLUMNS = 300;

/** Whether a preview would leave nothing out. */
export const isShort = (text: string) =>
  text.length <= PREVIEW_COLUMNS && text.split("\n").length <= PREVIEW_LINES + 1;

type Props = { text: string; children?: ComponentChildren };

/**
 * A program's output, with its diffs, errors and warnings coloured. A long output is scrolled to its first
 * search match, error or warning. Pass the coloured text as children if the trace search must be able to read
 * and mark it.
 */
export function Output({ text, children = coloured(text, "log") }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const opened = useRef(false);
  // Scroll only once. In a running command the target may appear late, so check again whenever the text
  // changes.
  useLayoutEffect(() => {
    if (opened.current || isShort(text)) return;
    const first = (kind: string) => frame.current?.querySelector(kind);
    const target = first("mark") ?? first(".error") ?? first(".warning");
    if (!target) return;
    opened.current = true;
    scrollTo(target.closest("pre"), target);
  }, [text]);
  return (
    <div ref={frame}>
      <Preformatted look="output">{children}</Preformatted>
    </div>
  );
}

/** The first lines of a folded output. */
export function Preview({ text }: { text: string }) {
  const lines = text.split("\n");
  const shown = lines.length > PREVIEW_LINES + 1 ? PREVIEW_LINES : lines.length;
  return (
    <pre class="tool-preview">
      {lines.slice(0, shown).map((line) => `${line.slice(0, PREVIEW_COLUMNS)}\n`)}
      {lines.length > shown && <span>{strings.value.trace.moreLines(lines.length - shown)}</span>}
    </pre>
  );
}

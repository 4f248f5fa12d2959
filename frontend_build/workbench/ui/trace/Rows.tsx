// Rows are built by plain functions, not components, so that the search can read a row that is not rendered.
import { computed, useSignal } from "@preact/signals";
import type { Row } from "../../core/index.ts";
import { lookUp, strings } from "../i18n/index.ts";
import { markdownNodes } from "../markdown/Markdown.tsx";
import type { Tone } from "../parts/Badge.tsx";
import { Button } from "../parts/Button.tsx";
import { coloured } from "../parts/CodeBlock.tsx";
import { Clock } from "../parts/Time.tsx";
import { isShort, Output, Preview } from "./Output.tsx";
import { markMatches, textOf } from "./searchMarks.ts";
import { rowAttributes, toolCard } from "./ToolCard.tsx";
import { plainOutput } from "./terminal.ts";

const EVENT_TONES: Partial<Record<Row["kind"], Tone>> = {
  error: "bad",
  prompt: "steer",
  steer: "steer",
  canceled: "warn",
};

/** Failed commands and search matches start unfolded. */
export function RowView({ row, query }: { row: Row; query: string }) {
  const chosen = useSignal<boolean | null>(null);
  const open = chosen.value ?? (row.tool?.state === "failed" || query !== "");
  return markMatches(
    rowItem(row, open, () => (chosen.value = !open)),
    query,
  );
}

/**
 * Caches each row's text, and is replaced when the language changes. An unchanged row keeps its object, so
 * its text is computed once.
 */
const known = computed(() => strings.value && new WeakMap<Row, string>());

/** The text of a row when it is unfolded, in the reader's language. Its time of day is left out. */
export function shownText(row: Row): string {
  const text = known.value.get(row) ?? textOf(rowItem(row, true));
  known.value.set(row, text);
  return text;
}

function rowItem(row: Row, open: boolean, toggle?: () => void) {
  if (row.tool) return toolCard(row, row.tool, open, toggle);
  if (row.bodyFormat !== "markdown" || row.preview) return eventItem(row, open, toggle);
  return (
    <li class="row-message" {...rowAttributes(row)}>
      <div class="markdown">{markdownNodes(row.body ?? "")}</div>
      {row.truncated && <p class="faint">{strings.value.trace.clipped}</p>}
    </li>
  );
}

function eventItem(row: Row, open: boolean, toggle?: () => void) {
  const t = strings.value.trace;
  const name = row.label.replace(/^agentrun:(backend:)?/, "");
  const translated = row.preview ? t.preview : (lookUp(t.labels, name) ?? lookUp(t.kinds, row.kind));
  const tone = EVENT_TONES[row.kind] ?? "plain";
  // A preview's text is the reply, which follows in full.
  const body = row.preview || row.body === name ? "" : plainOutput(row.body ?? "");
  const clipped = tone === "plain" && !open;
  const short = isShort(body);
  // Use a block for long or preformatted text, such as a log in a steer or a stack trace in an error.
  const block = !clipped && (!short || /^\s|\n/.test(body));
  return (
    <li class="row-event" data-tone={tone} data-noise={row.noise !== undefined} {...rowAttributes(row)}>
      <span class="dot" />
      <div
        class={clipped ? "grow clip" : "grow"}
        title={clipped ? `${row.label}\n${body}`.trim() : row.label}
      >
        <b>{row.noise ? name : (translated ?? name)}</b>
        {row.kind === "error" && row.errorCode && <code>{row.errorCode} </code>}
        {!block && body}
        {block &&
          (open || short ? <Output text={body}>{coloured(body, "log")}</Output> : <Preview text={body} />)}
        {block && !short && <Fold open={open} toggle={toggle} />}
      </div>
      <Clock at={row.time} seconds />
    </li>
  );
}

function Fold({ open, toggle }: { open: boolean; toggle?: () => void }) {
  return (
    <Button look="quiet small" aria-expanded={open} onClick={toggle}>
      {open ? strings.value.showLess : strings.value.showMore}
    </Button>
  );
}

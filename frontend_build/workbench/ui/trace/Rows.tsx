import type { Row } from "../../core/index.ts";
import { Markdown } from "../markdown/Markdown.tsx";
import type { Tone } from "../parts/Badge.tsx";
import { Clock } from "../parts/Time.tsx";
import { lookUp, words } from "../words/index.ts";
import { markFinds } from "./finds.ts";
import { TOOL_LOOKS, ToolCard } from "./ToolCard.tsx";

type Props = { row: Row; query: string };

const EVENT_TONES: Partial<Record<Row["kind"], Tone>> = { error: "bad", steer: "steer", canceled: "warn" };

const nameOf = (row: Row) => row.label.replace(/^agentrun:(backend:)?/, "");
const isProse = (row: Row) => row.bodyFormat === "markdown" && !row.preview;

/** The words that head an event's row, in the reader's language. Commands and messages have none. */
export function titleOf(row: Row): string {
  if (row.tool || isProse(row)) return "";
  const t = words.value.trace;
  const name = nameOf(row);
  const worded = row.preview ? t.preview : (lookUp(t.labels, name) ?? lookUp(t.kinds, row.kind));
  return row.noise ? name : (worded ?? name);
}

export function RowView({ row, query }: Props) {
  const t = words.value.trace;
  const identity = { "data-row-id": row.rowId, "data-row-tone": row.tone, "data-kind": row.kind };
  if (row.tool) {
    return (
      <li class="tool" data-tone={TOOL_LOOKS[row.tool.state][1]} {...identity}>
        <ToolCard row={row} tool={row.tool} query={query} />
      </li>
    );
  }
  if (isProse(row)) {
    return (
      <li class="row-message" {...identity}>
        {query.trim() ? (
          <p class="verbatim">{markFinds(row.body, query)}</p>
        ) : (
          <Markdown text={row.body ?? ""} />
        )}
        {row.truncated && <p class="faint">{t.clipped}</p>}
      </li>
    );
  }
  const tone = EVENT_TONES[row.kind] ?? "plain";
  // A preview's text is the reply, which follows in full.
  const body = row.preview || row.body === nameOf(row) ? undefined : row.body;
  return (
    <li class="row-event" data-tone={tone} data-noise={row.noise !== undefined} {...identity}>
      <span class="dot" />
      <span
        class={tone === "plain" && !query ? "grow clip" : "grow"}
        title={[row.label, body].join("\n").trim()}
      >
        <b>{markFinds(titleOf(row), query)}</b>
        {row.kind === "error" && row.errorCode && <code>{row.errorCode} </code>}
        {markFinds(body, query)}
      </span>
      <Clock at={row.time} seconds />
    </li>
  );
}

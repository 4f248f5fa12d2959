import { useSignal } from "@preact/signals";
import { h } from "preact";
import type { Row, Tool } from "../../core/index.ts";
import { queryPattern } from "../../state/search.ts";
import { Markdown } from "../markdown/Markdown.tsx";
import { CopyButton } from "../parts/Button.tsx";
import { Preformatted } from "../parts/CodeBlock.tsx";
import { Icon } from "../parts/Icon.tsx";
import type { Tone } from "../parts/Notice.tsx";
import { Clock } from "../parts/Time.tsx";
import { lookUp, words } from "../words/index.ts";
import { duration } from "../words/times.ts";
import { Output } from "./Output.tsx";
import { plainOutput } from "./terminal.ts";

type Props = { row: Row; query: string };

const PREVIEW_LINES = 3;
const MAX_MARKS = 200;
const TOOL_LOOKS = {
  running: ["working", "busy"],
  ok: ["check", "good"],
  failed: ["failed", "bad"],
  interrupted: ["blocked", "plain"],
} as const;
const EVENT_TONES: Partial<Record<Row["kind"], Tone>> = { error: "bad", steer: "steer", canceled: "warn" };

const timeOf = (row: Row) => (row.time === null ? null : Date.parse(row.time));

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
  if (row.bodyFormat === "markdown" && !row.preview) {
    return (
      <li class="row-message" {...identity}>
        {query.trim() ? (
          <p class="verbatim">{marked(row.body, query)}</p>
        ) : (
          <Markdown text={row.body ?? ""} />
        )}
        {row.truncated && <p class="faint">{t.clipped}</p>}
      </li>
    );
  }
  const tone = EVENT_TONES[row.kind] ?? "plain";
  const name = row.label.replace(/^agentrun:(backend:)?/, "");
  const worded = row.preview ? t.preview : (lookUp(t.labels, name) ?? lookUp(t.kinds, row.kind));
  const title = row.noise ? name : (worded ?? name);
  // A preview's text is the reply, which follows in full.
  const body = row.preview || row.body === name ? undefined : row.body;
  return (
    <li class="row-event" data-tone={tone} data-noise={row.noise !== undefined} {...identity}>
      <span class="dot" />
      <span
        class={tone === "plain" && !query ? "grow clip" : "grow"}
        title={[row.label, body].join("\n").trim()}
      >
        <b>{marked(title, query)}</b>
        {row.kind === "error" && row.errorCode && <code>{row.errorCode} </code>}
        {marked(body, query)}
      </span>
      <Clock at={timeOf(row)} seconds />
    </li>
  );
}

/** Folded, it shows the first lines of the output. A failure and a find come unfolded. */
function ToolCard({ row, tool, query }: Props & { tool: Tool }) {
  const chosen = useSignal<boolean | null>(null);
  const t = words.value.trace;
  const open = chosen.value ?? (tool.state === "failed" || query.trim() !== "");
  const output = plainOutput(tool.output);
  const lines = output.split("\n");
  const shown = lines.length > PREVIEW_LINES + 1 ? PREVIEW_LINES : lines.length;
  const verdict =
    tool.state === "failed" && tool.exitCode ? t.exitCode(tool.exitCode) : t.toolStates[tool.state];
  const toggle = () => (chosen.value = !open);
  return (
    <>
      <button type="button" class="tool-head" aria-expanded={open} onClick={toggle}>
        <Icon name={TOOL_LOOKS[tool.state][0]} />
        <code class="grow clip">{marked(tool.command || tool.name, query)}</code>
        <span class="tool-facts">
          <b class={tool.state === "ok" ? "unseen" : "verdict"}>{verdict}</b>
          {tool.durationMs !== null && duration(tool.durationMs)}
        </span>
        <Icon name="chevron" />
      </button>
      {open ? (
        <div class="tool-body">
          {output && !query.trim() ? (
            <Output text={output} />
          ) : (
            <Preformatted look="output">{marked(output, query) || t.noOutput}</Preformatted>
          )}
          <div class="tool-foot faint">
            <span class="grow">
              <Clock at={timeOf(row)} seconds />
              {tool.exitCode !== null && ` · ${t.exitCode(tool.exitCode)}`}
              {row.truncated && ` · ${t.clipped}`}
            </span>
            <CopyButton icon="terminal" label={t.copyToolCommand} text={tool.command} />
            {output && <CopyButton label={t.copyOutput} text={output} />}
          </div>
        </div>
      ) : (
        output && (
          <pre class="tool-preview">
            {lines.slice(0, shown).map((line) => `${line.slice(0, 300)}\n`)}
            {lines.length > shown && <span>{t.moreLines(lines.length - shown)}</span>}
          </pre>
        )
      )}
    </>
  );
}

function marked(text: string | undefined, query: string) {
  const pattern = queryPattern(query);
  if (!pattern || !text) return text;
  return text
    .split(pattern)
    .map((piece, index) => (index % 2 && index < MAX_MARKS ? h("mark", null, piece) : piece));
}

import { useSignal } from "@preact/signals";
import type { Row, Tool } from "../../core/index.ts";
import { CopyButton } from "../parts/Button.tsx";
import { Preformatted } from "../parts/CodeBlock.tsx";
import { Icon } from "../parts/Icon.tsx";
import { Clock } from "../parts/Time.tsx";
import { words } from "../words/index.ts";
import { duration } from "../words/times.ts";
import { markFinds } from "./finds.ts";
import { Output } from "./Output.tsx";
import { countWarnings, plainOutput } from "./terminal.ts";

type Props = { row: Row; tool: Tool; query: string };

const PREVIEW_LINES = 3;
export const TOOL_LOOKS = {
  running: ["working", "busy"],
  ok: ["check", "good"],
  failed: ["failed", "bad"],
  interrupted: ["blocked", "plain"],
} as const;

/** Folded, it shows the first lines of the output. A failure and a find come unfolded. */
export function ToolCard({ row, tool, query }: Props) {
  const chosen = useSignal<boolean | null>(null);
  const t = words.value.trace;
  const open = chosen.value ?? (tool.state === "failed" || query.trim() !== "");
  const output = plainOutput(tool.output);
  const lines = output.split("\n");
  const shown = lines.length > PREVIEW_LINES + 1 ? PREVIEW_LINES : lines.length;
  const verdict =
    tool.state === "failed" && tool.exitCode ? t.exitCode(tool.exitCode) : t.toolStates[tool.state];
  // A build that passes stays folded, which would hide its warnings.
  const warnings = countWarnings(output);
  const toggle = () => (chosen.value = !open);
  return (
    <>
      <button type="button" class="tool-head" aria-expanded={open} onClick={toggle}>
        <Icon name={TOOL_LOOKS[tool.state][0]} />
        <code class="grow clip">{markFinds(tool.command || tool.name, query)}</code>
        <span class="tool-facts">
          {warnings > 0 && (
            <b class="verdict" data-tone="warn">
              {t.warnings(warnings)}
            </b>
          )}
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
            <Preformatted look="output">{markFinds(output, query) || t.noOutput}</Preformatted>
          )}
          <div class="tool-foot faint">
            <span class="grow">
              <Clock at={row.time} seconds />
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

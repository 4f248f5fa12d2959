import type { Row, Tool } from "../../core/index.ts";
import { strings } from "../i18n/index.ts";
import { duration } from "../i18n/times.ts";
import { highlight } from "../markdown/highlight.ts";
import { CopyButton } from "../parts/Button.tsx";
import { coloured } from "../parts/CodeBlock.tsx";
import { Icon } from "../parts/Icon.tsx";
import { Clock } from "../parts/Time.tsx";
import { Output, Preview } from "./Output.tsx";
import { plainOutput } from "./terminal.ts";

const TOOL_LOOKS = {
  running: ["working", "busy"],
  ok: ["check", "good"],
  failed: ["failed", "bad"],
  interrupted: ["blocked", "plain"],
} as const;

export const rowAttributes = (row: Row) => ({
  "data-row-id": row.rowId,
  "data-row-tone": row.tone,
  "data-kind": row.kind,
});

/** The card of a tool call. When folded, it shows the first lines of the output. */
export function toolCard(row: Row, tool: Tool, open: boolean, toggle?: () => void) {
  const t = strings.value.trace;
  const [icon, tone] = TOOL_LOOKS[tool.state];
  const output = plainOutput(tool.output);
  const verdict =
    tool.state === "failed" && tool.exitCode ? t.exitCode(tool.exitCode) : t.toolStates[tool.state];
  // Show the number of warnings, because the card of a successful build stays folded and would hide them.
  const warnings = highlight(output, "log").filter(({ kind }) => kind === "warning").length;
  return (
    <li class="tool" data-tone={tone} {...rowAttributes(row)}>
      <button type="button" class="tool-head" aria-expanded={open} onClick={toggle}>
        <Icon name={icon} />
        <code class="grow clip">{tool.command || tool.name}</code>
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
          <Output text={output}>{output ? coloured(output, "log") : t.noOutput}</Output>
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
        output && <Preview text={output} />
      )}
    </li>
  );
}

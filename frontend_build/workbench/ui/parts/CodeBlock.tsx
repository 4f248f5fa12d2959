import { type ComponentChildren, h } from "preact";
import { highlight, type Span } from "../markdown/highlight.ts";
import { CopyButton } from "./Button.tsx";

export function coloured(spans: readonly Span[]) {
  return spans.map(({ kind, text }) => (kind ? h("span", { class: kind }, text) : text));
}

export function CodeBlock({ code, language }: { code: string; language: string }) {
  return (
    <div class="code">
      <div class="code-head">
        <span class="clip">{language}</span>
        <CopyButton text={code} />
      </div>
      <Preformatted>
        <code>{coloured(highlight(code, language))}</code>
      </Preformatted>
    </div>
  );
}

/** It may scroll, so the keyboard must be able to reach it. */
export function Preformatted({ look, children }: { look?: string; children: ComponentChildren }) {
  return h("pre", { class: look, tabIndex: 0 }, children);
}

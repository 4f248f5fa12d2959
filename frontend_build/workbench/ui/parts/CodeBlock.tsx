import { type ComponentChildren, h } from "preact";
import { highlight } from "../markdown/highlight.ts";
import { CopyButton } from "./Button.tsx";

export function CodeBlock({ code, language }: { code: string; language: string }) {
  const spans = highlight(code, language).map(({ kind, text }) =>
    kind ? h("span", { class: kind }, text) : text,
  );
  return (
    <div class="code">
      <div class="code-head">
        <span class="clip">{language}</span>
        <CopyButton text={code} />
      </div>
      <Preformatted>
        <code>{spans}</code>
      </Preformatted>
    </div>
  );
}

/** It may scroll, so the keyboard must be able to reach it. */
export function Preformatted({ look, children }: { look?: string; children: ComponentChildren }) {
  return h("pre", { class: look, tabIndex: 0 }, children);
}

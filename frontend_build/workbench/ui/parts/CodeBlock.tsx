import { type ComponentChildren, h } from "preact";
import { highlight } from "../markdown/highlight.ts";
import { CopyButton } from "./Button.tsx";

export function coloured(text: string, language: string) {
  return highlight(text, language).map(({ kind, text }) => (kind ? h("span", { class: kind }, text) : text));
}

type Props = { code: string; language: string; children?: ComponentChildren };

/** Give the coloured code as children where a search must be able to read and mark it. */
export function CodeBlock({ code, language, children = coloured(code, language) }: Props) {
  return (
    <div class="code">
      <div class="code-head">
        <span class="clip">{language}</span>
        <CopyButton text={code} />
      </div>
      <Preformatted>
        <code>{children}</code>
      </Preformatted>
    </div>
  );
}

/** It may scroll, so the keyboard must be able to reach it. */
export function Preformatted({ look, children }: { look?: string; children: ComponentChildren }) {
  return h("pre", { class: look, tabIndex: 0 }, children);
}

import { type ComponentChildren, h } from "preact";
import { highlight } from "../markdown/highlight.ts";
import { CopyButton } from "./Button.tsx";

export function coloured(text: string, language: string) {
  return highlight(text, language).map(({ kind, text }) => (kind ? h("span", { class: kind }, text) : text));
}

type Props = { code: string; language: string; children?: ComponentChildren };

/** Pass the coloured code as children if the trace search must be able to read and mark it. */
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

/** A `<pre>` that can take the focus, so that it can be scrolled with the keyboard. */
export function Preformatted({ look, children }: { look?: string; children: ComponentChildren }) {
  return h("pre", { class: look, tabIndex: 0 }, children);
}

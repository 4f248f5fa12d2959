import { type ComponentChildren, h } from "preact";
import { closeDrawer, fits, type PaneName } from "../browser/layout.ts";
import { strings } from "../i18n/index.ts";
import { IconButton } from "../parts/Button.tsx";

type Props = { name: PaneName; head: ComponentChildren; children: ComponentChildren };

export function Pane({ name, head, children }: Props) {
  const docked = fits[name].value;
  const t = strings.value;
  return h(
    name === "sessions" ? "nav" : "aside",
    {
      id: `pane-${name}`,
      class: `pane ${name} ${docked ? "" : "drawer"}`,
      "aria-label": t[name].title,
      tabIndex: -1,
    },
    <div class="bar">
      {head}
      {!docked && <IconButton icon="close" label={t.close} onClick={closeDrawer} />}
    </div>,
    children,
  );
}

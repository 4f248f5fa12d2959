import { focusSoon } from "../browser/layout.ts";
import { useDesk } from "../context.ts";
import { Mark } from "../parts/Brand.tsx";
import { Icon } from "../parts/Icon.tsx";
import { words } from "../words/index.ts";

const ICONS = ["chip", "terminal", "wave"] as const;

export function Welcome() {
  const desk = useDesk();
  const t = words.value.welcome;
  const ready = !desk.policy.value.sessionRequired;
  function begin(text: string): void {
    desk.type([desk.composer.text.value, text].filter(Boolean).join("\n"));
    focusSoon("command-input");
  }
  return (
    <div class="welcome">
      <Mark />
      <h2>{ready ? t.ready : t.title}</h2>
      <p>{t.text}</p>
      {ready && (
        <div class="starters">
          {t.starters.map((text, index) => (
            <button key={text} type="button" onClick={() => begin(text)}>
              <Icon name={ICONS[index] ?? "send"} />
              {text}
            </button>
          ))}
        </div>
      )}
    </div>
  );
}

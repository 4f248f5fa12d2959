import { focusSoon } from "../browser/layout.ts";
import { useUserState } from "../context.ts";
import { strings } from "../i18n/index.ts";
import { Mark } from "../parts/Brand.tsx";
import { Icon } from "../parts/Icon.tsx";

const ICONS = ["chip", "terminal", "wave"] as const;

export function Welcome() {
  const userState = useUserState();
  const t = strings.value.welcome;
  const ready = !userState.policy.value.sessionRequired;
  function begin(text: string): void {
    userState.type([userState.composer.text.value, text].filter(Boolean).join("\n"));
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

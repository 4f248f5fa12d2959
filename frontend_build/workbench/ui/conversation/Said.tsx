import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import type { Message } from "../../api/shapes.ts";
import { Button } from "../parts/Button.tsx";
import { Icon } from "../parts/Icon.tsx";
import { Clock } from "../parts/Time.tsx";
import { words } from "../words/index.ts";

type SaidProps = { text: string; steer: boolean; children: ComponentChildren };

/** What the user wrote, exactly as written. A pasted log is folded. */
export function Said({ text, steer, children }: SaidProps) {
  const unfolded = useSignal(false);
  const t = words.value;
  const long = text.length > 1200 || text.split("\n", 14).length > 13;
  return (
    <div class="said" data-kind={steer ? "steer" : "turn"}>
      <p class="bubble verbatim" data-tone={steer ? "steer" : "plain"} data-long={long && !unfolded.value}>
        {text}
      </p>
      <div class="said-facts">
        {long && (
          <Button
            look="quiet small"
            aria-expanded={unfolded.value}
            onClick={() => (unfolded.value = !unfolded.value)}
          >
            {unfolded.value ? t.showLess : t.showMore}
          </Button>
        )}
        {steer && <Icon name="steer" />}
        {steer && <span>{t.composer.steer}</span>}
        {children}
      </div>
    </div>
  );
}

export function SentMessage({ message, steer }: { message: Message; steer: boolean }) {
  return (
    <Said text={message.text} steer={steer}>
      <Clock at={message.createdAt} />
    </Said>
  );
}

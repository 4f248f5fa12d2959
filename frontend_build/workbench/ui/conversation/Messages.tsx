import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import type { Message } from "../../api/shapes.ts";
import type { Outgoing } from "../../state/outbox.ts";
import { focusSoon } from "../browser/layout.ts";
import { useDesk } from "../context.ts";
import { Button } from "../parts/Button.tsx";
import { Icon } from "../parts/Icon.tsx";
import { FailureNotice, Notice } from "../parts/Notice.tsx";
import { Clock } from "../parts/Time.tsx";
import { failureWords, words } from "../words/index.ts";

type SaidProps = { text: string; steer: boolean; children: ComponentChildren };

/** What the user wrote, exactly as written. A pasted log is folded. */
function Said({ text, steer, children }: SaidProps) {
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

export function OutgoingMessage({ item }: { item: Outgoing }) {
  const desk = useDesk();
  const t = words.value.outbox;
  function edit(): void {
    desk.edit(item);
    focusSoon("command-input");
  }
  return (
    <div class="turn" data-outgoing={item.state}>
      <Said text={item.text} steer={item.mode === "steer"}>
        {item.failure ? t.unconfirmed : t.sending}
      </Said>
      {item.failure && (
        <FailureNotice failure={item.failure} heading={t.unconfirmed} text={t.advice} urgent>
          <Button look="small" icon="refresh" onClick={() => desk.outbox.send(item)}>
            {t.again}
          </Button>
          <Button look="small" onClick={edit}>
            {t.edit}
          </Button>
        </FailureNotice>
      )}
    </div>
  );
}

/** A failure that a client saw and saved. It is history, so it gives no advice. */
export function SavedFailure({ message }: { message: Message }) {
  const t = words.value;
  const { code = "", message: detail = "" } = message.error ?? {};
  const title = failureWords(message.title, code)?.[0] ?? (message.title || code);
  const aboutMessage = message.text !== detail;
  return (
    <div data-saved-failure>
      <Notice
        tone="plain"
        icon="alert"
        code={code}
        title={aboutMessage ? t.join(t.outbox.notDelivered, title) : title}
        text={aboutMessage ? `“${message.text}”` : undefined}
        detail={[code, detail].filter(Boolean).join(": ")}
      />
    </div>
  );
}

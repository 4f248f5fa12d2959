import type { Message } from "../../api/shapes.ts";
import type { Outgoing } from "../../state/outbox.ts";
import { focusSoon } from "../browser/layout.ts";
import { useDesk } from "../context.ts";
import { Button } from "../parts/Button.tsx";
import { FailureNotice, Notice } from "../parts/Notice.tsx";
import { failureWords, words } from "../words/index.ts";
import { Said } from "./Said.tsx";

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

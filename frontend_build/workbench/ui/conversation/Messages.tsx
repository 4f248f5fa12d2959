import type { Message } from "../../api/shapes.ts";
import type { Outgoing } from "../../state/outboxStorage.ts";
import { focusSoon } from "../browser/layout.ts";
import { useUserState } from "../context.ts";
import { failureAdvice, strings } from "../i18n/index.ts";
import { dateTime } from "../i18n/times.ts";
import { Button } from "../parts/Button.tsx";
import { Notice, WriteNotice } from "../parts/Notice.tsx";
import { UserMessage } from "./UserMessage.tsx";

export function OutgoingMessage({ message }: { message: Outgoing }) {
  const userState = useUserState();
  const t = strings.value;
  const { id, intent, state, missing, untraceable, sentAt } = message;
  const canceled = userState.cancels.isDeferred(id);
  // Sending this message again could only be refused, because the running turn has changed.
  const pointless = missing && !userState.composer.canResend(message);
  const usual = canceled ? t.outbox.canceledWhy : untraceable ? t.outbox.untraceable : undefined;
  const advice = pointless ? t.outbox.cannotResend[intent.mode] : usual;
  const status = [
    state === "unknown" ? t.writes.unknown : t.outbox.sending,
    canceled && t.outbox.canceled,
    // Show the time, because the message stays below turns that are newer.
    (missing || untraceable) && dateTime(sentAt),
  ];
  function edit(): void {
    userState.composer.edit(message);
    focusSoon("command-input");
  }
  return (
    <div class="turn" data-outgoing={state}>
      <UserMessage text={intent.text} steer={intent.mode === "steer"}>
        {status.filter(Boolean).join(" · ")}
      </UserMessage>
      <WriteNotice write={message} refused={t.during.send} text={advice}>
        {!pointless && (
          <Button look="small" icon="refresh" onClick={() => userState.outbox.retry(message)}>
            {t.writes.again}
          </Button>
        )}
        {userState.composer.canEdit(message) && (
          <Button look="small" onClick={edit}>
            {t.outbox.edit}
          </Button>
        )}
        {(missing || untraceable) && (
          <Button look="small" onClick={() => userState.outbox.discard(message)}>
            {t.outbox.discard}
          </Button>
        )}
      </WriteNotice>
    </div>
  );
}

/** A failure that a client saw and saved. It is in the past, so no next step is suggested. */
export function SavedFailure({ message }: { message: Message }) {
  const t = strings.value;
  const { code = "", message: detail = "" } = message.error ?? {};
  const title = failureAdvice(message.title, code)?.[0] ?? (message.title || code);
  const aboutMessage = message.text !== detail;
  return (
    <div data-saved-failure>
      <Notice
        tone="plain"
        icon="alert"
        code={code}
        title={aboutMessage ? t.join(t.outbox.notDelivered, title) : title}
        text={aboutMessage ? `“${message.text}”` : undefined}
        detail={code}
      />
    </div>
  );
}

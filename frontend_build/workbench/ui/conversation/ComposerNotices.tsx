import type { Failure } from "../../core/index.ts";
import { focusSoon } from "../browser/layout.ts";
import { go } from "../browser/location.ts";
import { useDesk, usePane } from "../context.ts";
import { Button } from "../parts/Button.tsx";
import { FailureNotice, Notice } from "../parts/Notice.tsx";
import { NewSessionButton } from "../shell/Sessions.tsx";
import { words } from "../words/index.ts";

export function ComposerNotices() {
  const desk = useDesk();
  const t = words.value;
  const alert = desk.alert.value;
  const blocker = desk.blocker.value;
  // A send that met the blocker gets no second notice: the blocker itself speaks up.
  const tried = alert?.type === "failure" && alert.during === "send" && alert.failure.code === blocker?.code;
  const dismiss = (
    <Button look="small" onClick={() => (desk.alert.value = null)}>
      {t.dismiss}
    </Button>
  );
  return (
    <>
      {alert && alert.type !== "failure" && (
        <Notice key={alert.type} tone="busy" title={t.sessions[alert.type]} urgent>
          {dismiss}
        </Notice>
      )}
      {alert?.type === "failure" && !tried && (
        <FailureNotice failure={alert.failure} heading={t.during[alert.during]} urgent>
          {dismiss}
        </FailureNotice>
      )}
      {blocker && <Blocker key={tried} failure={blocker} tried={tried} />}
    </>
  );
}

/** Why this session takes no message, and the ways on. None is ever taken for the user. */
function Blocker({ failure, tried }: { failure: Failure; tried: boolean }) {
  const desk = useDesk();
  const sessions = usePane("sessions");
  const t = words.value;
  const { canRetry, sessionRequired } = desk.policy.value;
  const reset = failure.resetSessionId;
  const [title, text] =
    t.blockers[sessionRequired ? "required" : reset ? "evicted" : canRetry ? "canceled" : "failed"];

  function choose(): void {
    sessions.setOpen(true);
    focusSoon("session-search");
  }

  function goOn(): void {
    if (reset) go({ session: reset });
    else desk.resume();
    focusSoon("command-input");
  }

  return (
    <Notice
      tone={tried ? "warn" : "plain"}
      title={tried ? t.join(t.during.send, title) : title}
      text={text}
      code={failure.code}
      urgent={tried}
    >
      {(reset || canRetry) && (
        <Button look="small solid" onClick={goOn}>
          {reset ? t.blockers.continueOnReset : t.blockers.continueHere}
        </Button>
      )}
      <NewSessionButton look={reset || canRetry ? "small" : "small solid"} />
      <Button look="small" onClick={choose}>
        {t.sessions.choose}
      </Button>
    </Notice>
  );
}

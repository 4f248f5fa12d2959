import type { Failure } from "../../core/index.ts";
import type { Alert } from "../../state/userState.ts";
import { focusSoon } from "../browser/layout.ts";
import { usePane, useUserState, useWorkbench } from "../context.ts";
import { shortTitle, strings } from "../i18n/index.ts";
import { Button } from "../parts/Button.tsx";
import { FailureNotice, Notice, WriteNotice } from "../parts/Notice.tsx";
import { NewSessionButton } from "../shell/Sessions.tsx";
import { EditNotice, isAboutEdit } from "./EditNotice.tsx";
import { UnseenFailures } from "./UnseenFailures.tsx";

/**
 * The notices above the composer. An alert reports an event and can be dismissed. The other notices report a
 * state and disappear when it ends.
 */
export function ComposerNotices() {
  const userState = useUserState();
  const t = strings.value;
  const alert = userState.alert.value;
  const blocker = userState.composer.blocker.value;
  const cancel = userState.canceling.value;
  // If the blocker caused a send to fail, highlight the blocker's notice instead of adding a second one.
  const failureCode =
    alert?.type === "failure" && alert.sessionId === userState.shownSessionId.value && alert.failure.code;
  const tried = failureCode === blocker?.code;
  return (
    <>
      {/* The blocker comes first, so that its buttons are visible on a short screen. */}
      {blocker && <Blocker key={tried} failure={blocker} tried={tried} />}
      {!blocker && <EditNotice key={isAboutEdit(failureCode)} tried={isAboutEdit(failureCode)} />}
      <OutOfDate />
      {userState.selection.stayed.value && <SelectionMovedNotice />}
      {cancel && (
        <WriteNotice
          write={cancel}
          refused={t.during.cancel}
          unknown={t.composer.cancelUnknown}
          text={t.composer.cancelAgain}
        />
      )}
      {alert && !tried && !isAboutEdit(failureCode) && <AlertNotice alert={alert} />}
      <UnseenFailures />
    </>
  );
}

function OutOfDate() {
  const { workspace, shownSessionId, conversation } = useUserState();
  const { apiClient } = useWorkbench();
  const failure = workspace.failureOf(shownSessionId.value);
  // The connection banner already reports a lost connection.
  if (!failure || !conversation.value || apiClient.isDown.value) return null;
  return (
    <FailureNotice failure={failure} heading={strings.value.outOfDate} text={strings.value.tryingAgain} />
  );
}

function SelectionMovedNotice() {
  const { workspace, composer } = useUserState();
  const t = strings.value.sessions;
  const selected = workspace.selectedId.value;
  const title = selected ? t.movedTo(shortTitle(workspace.listed(selected))) : t.movedToNone;
  return (
    <Notice
      tone="busy"
      code="selection_moved"
      title={title}
      text={composer.blocker.value ? undefined : t.stays}
      urgent
    >
      <OpenButton sessionId={selected} />
    </Notice>
  );
}

function AlertNotice({ alert }: { alert: Alert }) {
  const userState = useUserState();
  const t = strings.value;
  const elsewhere = alert.sessionId === userState.shownSessionId.value ? null : alert.sessionId;
  const title = shortTitle(userState.workspace.listed(elsewhere));
  const place = (heading: string) => (elsewhere ? t.inPlace(heading, title) : heading);
  const actions = (
    <>
      <OpenButton sessionId={elsewhere} />
      <Button look="small" onClick={() => (userState.alert.value = null)}>
        {t.dismiss}
      </Button>
    </>
  );
  return alert.type === "failure" ? (
    <FailureNotice
      failure={alert.failure}
      heading={place(t.during[alert.during])}
      {...(elsewhere && { text: t.sessions.textWaits })}
      urgent
    >
      {actions}
    </FailureNotice>
  ) : (
    <Notice key={alert.type} tone="busy" code={alert.type} title={place(t.alerts[alert.type])} urgent>
      {actions}
    </Notice>
  );
}

function OpenButton({ sessionId }: { sessionId: string | null }) {
  const userState = useUserState();
  if (sessionId === null) return null;
  function open(id: string): void {
    void userState.select(id);
    focusSoon("command-input");
  }
  return (
    <Button look="small" onClick={() => open(sessionId)}>
      {strings.value.sessions.open}
    </Button>
  );
}

/**
 * Explains why this session accepts no message, and offers ways to continue. None is ever chosen
 * automatically.
 */
function Blocker({ failure, tried }: { failure: Failure; tried: boolean }) {
  const userState = useUserState();
  const sessions = usePane("sessions");
  const t = strings.value;
  const { canRetry, sessionRequired } = userState.policy.value;
  const reset = failure.resetSessionId;
  const [title, text] =
    t.blockers[sessionRequired ? "required" : reset ? "evicted" : canRetry ? "canceled" : "failed"];

  function choose(): void {
    sessions.setOpen(true);
    focusSoon("session-search");
  }

  function continueSession(): void {
    if (reset) void userState.select(reset);
    else userState.resume();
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
        <Button look="small solid" onClick={continueSession}>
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

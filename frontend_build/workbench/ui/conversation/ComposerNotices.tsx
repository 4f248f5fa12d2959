import type { Failure } from "../../core/index.ts";
import type { Alert } from "../../state/desk.ts";
import { focusSoon } from "../browser/layout.ts";
import { useDesk, usePane, useWorkbench } from "../context.ts";
import { Button } from "../parts/Button.tsx";
import { FailureNotice, Notice, WriteNotice } from "../parts/Notice.tsx";
import { NewSessionButton } from "../shell/Sessions.tsx";
import { shortTitle, words } from "../words/index.ts";
import { EditNotice, isAboutEdit } from "./EditNotice.tsx";
import { UnseenFailures } from "./UnseenFailures.tsx";

/** An alert tells what happened, and is dismissed. The others tell a state, and go when it does. */
export function ComposerNotices() {
  const desk = useDesk();
  const t = words.value;
  const alert = desk.alert.value;
  const blocker = desk.composer.blocker.value;
  const cancel = desk.canceling.value;
  // A send that met the blocker gets no second notice: the blocker itself speaks up.
  const met = alert?.type === "failure" && alert.sessionId === desk.shown.value && alert.failure.code;
  const tried = met === blocker?.code;
  return (
    <>
      {/* First, so that the way on is in sight on a low screen. */}
      {blocker && <Blocker key={tried} failure={blocker} tried={tried} />}
      {!blocker && <EditNotice key={isAboutEdit(met)} tried={isAboutEdit(met)} />}
      <OutOfDate />
      {desk.selection.stayed.value && <Stayed />}
      {cancel && (
        <WriteNotice
          write={cancel}
          refused={t.during.cancel}
          unknown={t.composer.cancelUnknown}
          text={t.composer.cancelAgain}
        />
      )}
      {alert && !tried && !isAboutEdit(met) && <AlertNotice alert={alert} />}
      <UnseenFailures />
    </>
  );
}

function OutOfDate() {
  const { workspace, shown, conversation } = useDesk();
  const { link } = useWorkbench();
  const failure = workspace.failureOf(shown.value);
  // A lost connection has its banner.
  if (!failure || !conversation.value || link.broken.value) return null;
  return <FailureNotice failure={failure} heading={words.value.outOfDate} text={words.value.tryingAgain} />;
}

function Stayed() {
  const { workspace, composer } = useDesk();
  const t = words.value.sessions;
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
  const desk = useDesk();
  const t = words.value;
  const elsewhere = alert.sessionId === desk.shown.value ? null : alert.sessionId;
  const title = shortTitle(desk.workspace.listed(elsewhere));
  const place = (heading: string) => (elsewhere ? t.inPlace(heading, title) : heading);
  const actions = (
    <>
      <OpenButton sessionId={elsewhere} />
      <Button look="small" onClick={() => (desk.alert.value = null)}>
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
  const desk = useDesk();
  if (sessionId === null) return null;
  function open(id: string): void {
    void desk.select(id);
    focusSoon("command-input");
  }
  return (
    <Button look="small" onClick={() => open(sessionId)}>
      {words.value.sessions.open}
    </Button>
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
    if (reset) void desk.select(reset);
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

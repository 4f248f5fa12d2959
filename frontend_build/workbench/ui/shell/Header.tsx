import { focusSoon, type PaneName } from "../browser/layout.ts";
import { navigate, pageUrl, shareableUrl } from "../browser/location.ts";
import { usePane, useUserState } from "../context.ts";
import { statusLabel, strings } from "../i18n/index.ts";
import { Badge, toneOf } from "../parts/Badge.tsx";
import { Button, CopyButton, IconButton } from "../parts/Button.tsx";
import { RenameButton } from "./Rename.tsx";

export function Header() {
  const { trace } = pageUrl.value;
  return (
    <header class="bar">
      <PaneToggle name="sessions" />
      {trace ? <TraceTitle id={trace} /> : <SessionTitle />}
      <PaneToggle name="pods" />
    </header>
  );
}

function PaneToggle({ name }: { name: PaneName }) {
  const pane = usePane(name);
  function toggle(): void {
    pane.setOpen(!pane.open);
    if (!pane.docked) focusSoon(`pane-${name}`);
  }
  return (
    <IconButton
      id={`toggle-${name}`}
      icon={name === "pods" ? "chip" : "sidebar"}
      label={strings.value[name].title}
      aria-expanded={pane.open}
      onClick={toggle}
    />
  );
}

function SessionTitle() {
  const { workspace, policy, composer, session, entries } = useUserState();
  const t = strings.value.sessions;
  const { sessionId, sessionStatus, providerProfile } = policy.value;
  const status = composer.running.value ? "running" : sessionStatus;
  if (!sessionId)
    return <h1 class="grow clip">{workspace.current.value ? t.noneSelected : strings.value.loading}</h1>;
  // If the session list is unavailable, the title is unknown, so the first message is shown instead.
  const firstMessage = entries.value.find((entry) => entry.type === "turn")?.prompt?.text.slice(0, 80);
  const title = session.value ? (session.value.title ?? t.untitled) : (firstMessage ?? t.one);
  return (
    <>
      <h1 class="clip">{title}</h1>
      {status && <Badge tone={toneOf(status)}>{statusLabel(status)}</Badge>}
      {providerProfile && (
        <span class="faint wide-only fixed" title={t.profile}>
          {providerProfile}
        </span>
      )}
      <span class="grow" />
      {session.value && <RenameButton session={session.value} />}
      <CopyButton icon="link" look="" label={t.copyLink} text={shareableUrl({ session: sessionId })} />
    </>
  );
}

function TraceTitle({ id }: { id: string }) {
  const { traces, select } = useUserState();
  const t = strings.value.trace;
  const session = traces.all.value.get(id)?.outcome.value?.sessionId ?? null;
  function leave(): void {
    navigate({ trace: null });
    if (session) void select(session);
  }
  return (
    <>
      <h1 class="grow clip">
        {t.title} <code class="faint">{id}</code>
      </h1>
      <Button onClick={leave}>{session ? t.openSession : t.back}</Button>
    </>
  );
}

import { focusSoon, type PaneName } from "../browser/layout.ts";
import { address, go, shareable } from "../browser/location.ts";
import { useDesk, usePane } from "../context.ts";
import { Badge, toneOf } from "../parts/Badge.tsx";
import { Button, CopyButton, IconButton } from "../parts/Button.tsx";
import { statusWord, words } from "../words/index.ts";
import { RenameButton } from "./Rename.tsx";

export function Header() {
  const { trace } = address.value;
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
      label={words.value[name].title}
      aria-expanded={pane.open}
      onClick={toggle}
    />
  );
}

function SessionTitle() {
  const { workspace, policy } = useDesk();
  const t = words.value.sessions;
  const { sessionId, sessionStatus, providerProfile, submitMode } = policy.value;
  const status = submitMode === "steer" ? "running" : sessionStatus;
  if (!sessionId)
    return <h1 class="grow clip">{workspace.current.value ? t.noneSelected : words.value.loading}</h1>;
  return (
    <>
      <h1 class="clip">{workspace.selected.value?.title ?? t.untitled}</h1>
      {status && <Badge tone={toneOf(status)}>{statusWord(status)}</Badge>}
      {providerProfile && (
        <span class="faint wide-only fixed" title={t.profile}>
          {providerProfile}
        </span>
      )}
      <span class="grow" />
      {workspace.selected.value && <RenameButton session={workspace.selected.value} />}
      <CopyButton icon="link" look="" label={t.copyLink} text={shareable({ session: sessionId })} />
    </>
  );
}

function TraceTitle({ id }: { id: string }) {
  const { traces } = useDesk();
  const t = words.value.trace;
  const session = traces.all.value.get(id)?.outcome.value?.sessionId ?? null;
  return (
    <>
      <h1 class="grow clip">
        {t.title} <code class="faint">{id}</code>
      </h1>
      <Button onClick={() => go({ trace: null, session })}>{session ? t.openSession : t.back}</Button>
    </>
  );
}

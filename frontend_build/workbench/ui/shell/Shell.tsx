import { useEffect, useLayoutEffect } from "preact/hooks";
import type { SignedIn } from "../../state/login.ts";
import { AccountDialog } from "../account/AccountDialog.tsx";
import { choosingProfile, closeDrawer, drawer, focusSoon } from "../browser/layout.ts";
import { bindPageUrl, pageUrl, setPanel, useBackToClose } from "../browser/location.ts";
import { turnStatusText } from "../browser/page.ts";
import { usePane, useUserState, useWorkbench } from "../context.ts";
import { Composer } from "../conversation/Composer.tsx";
import { Conversation, SharedTrace } from "../conversation/Conversation.tsx";
import { strings } from "../i18n/index.ts";
import { Button } from "../parts/Button.tsx";
import { Icon } from "../parts/Icon.tsx";
import { Pods } from "../pods/Pods.tsx";
import { Header } from "./Header.tsx";
import { NewSession } from "./NewSession.tsx";
import { Sessions } from "./Sessions.tsx";
import { StatusBar } from "./StatusBar.tsx";

export function Shell({ login }: { login: SignedIn }) {
  const userState = useUserState();
  const sessions = usePane("sessions");
  const pods = usePane("pods");
  const { trace, panel } = pageUrl.value;
  const covered = drawer.value !== null;
  const t = strings.value;
  useLayoutEffect(() => bindPageUrl(userState), [userState]);
  useBackToClose(covered, closeDrawer);
  useShortcuts(sessions.setOpen);
  useEffect(
    () => () => {
      drawer.value = null;
      choosingProfile.value = false;
    },
    [],
  );

  return (
    <div class="app">
      {!trace && !covered && (
        <Button look="skip" onClick={() => focusSoon("command-input")}>
          {t.skipToComposer}
        </Button>
      )}
      {sessions.open && <Sessions actor={login.actor} />}
      <main class="centre" inert={covered}>
        <Header />
        <ConnectionBanner />
        {trace ? <SharedTrace key={trace} id={trace} /> : <Conversation />}
        {!trace && <Composer />}
        <Announcer />
      </main>
      {pods.open && <Pods />}
      <StatusBar inert={covered} signedIn />
      {covered && (
        <button type="button" class="scrim" tabIndex={-1} aria-label={t.close} onClick={closeDrawer} />
      )}
      {panel && <AccountDialog panel={panel} login={login} />}
      {choosingProfile.value && <NewSession />}
    </div>
  );
}

function useShortcuts(showSessions: (open: boolean) => void): void {
  useEffect(() => {
    function onKey(event: KeyboardEvent): void {
      if (event.isComposing || document.querySelector("dialog[open]")) return;
      const command = event.ctrlKey || event.metaKey;
      const typing = event.target instanceof Element && event.target.matches("input, textarea, select");
      if (event.key === "Escape") closeDrawer();
      if (command && event.key === "k") {
        showSessions(true);
        focusSoon("session-search");
      } else if (typing || command || event.altKey) return;
      else if (event.key === "/") focusSoon("command-input");
      else if (event.key === "?") setPanel("help");
      else return;
      event.preventDefault();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [showSessions]);
}

function ConnectionBanner() {
  const { apiClient } = useWorkbench();
  const t = strings.value.network;
  return (
    <div role="status">
      {apiClient.isDown.value && (
        <p class="banner" data-tone="warn">
          <Icon name="working" />
          {apiClient.edge.value === "down" ? t.lostBanner : t.backendBanner}
        </p>
      )}
    </div>
  );
}

/** Announces a turn's start and end to a screen reader, without announcing each row. */
function Announcer() {
  return (
    <p class="unseen" role="status">
      {turnStatusText(useUserState())?.slice(2)}
    </p>
  );
}

import type { Actor } from "../../api/shapes.ts";
import { choosingProfile, drawer } from "../browser/layout.ts";
import { setPanel } from "../browser/location.ts";
import { roleLabel, strings } from "../i18n/index.ts";
import { Brand } from "../parts/Brand.tsx";
import { Button, IconButton } from "../parts/Button.tsx";
import { Pane } from "./Pane.tsx";
import { SessionList } from "./SessionList.tsx";

export function Sessions({ actor }: { actor: Actor }) {
  const t = strings.value;
  return (
    <Pane name="sessions" head={<Brand />}>
      <SessionList>
        <NewSessionButton />
      </SessionList>
      <div class="whoami">
        <button
          type="button"
          class="whoami-button"
          title={t.panels.account}
          onClick={() => setPanel("account")}
        >
          <span class="avatar" aria-hidden="true">
            {Array.from(actor.name)[0]}
          </span>
          <span class="whoami-name">
            <b class="clip">{actor.name}</b>
            <span class="faint clip">{roleLabel(actor.role)}</span>
          </span>
        </button>
        <IconButton icon="key" label={t.panels.keys} onClick={() => setPanel("keys")} />
        <IconButton icon="settings" label={t.panels.settings} onClick={() => setPanel("settings")} />
      </div>
    </Pane>
  );
}

export function NewSessionButton({ look }: { look?: string }) {
  function open(): void {
    drawer.value = null;
    choosingProfile.value = true;
  }
  return (
    <Button icon="plus" look={look} onClick={open}>
      {strings.value.sessions.create}
    </Button>
  );
}

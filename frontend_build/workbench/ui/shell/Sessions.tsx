import { useSignal } from "@preact/signals";
import type { Actor, Session } from "../../api/shapes.ts";
import { writeAddress } from "../../state/address.ts";
import { findSessions } from "../../state/sessionSearch.ts";
import { choosingProfile, drawer, focusSoon } from "../browser/layout.ts";
import { address, followInPlace, go, setPanel } from "../browser/location.ts";
import { useDesk } from "../context.ts";
import { toneOf } from "../parts/Badge.tsx";
import { Brand } from "../parts/Brand.tsx";
import { Button, IconButton } from "../parts/Button.tsx";
import { Search } from "../parts/Fields.tsx";
import { Ago } from "../parts/Time.tsx";
import { roleWord, statusWord, words } from "../words/index.ts";
import { Pane } from "./Pane.tsx";

const PAGE = 100;

export function Sessions({ actor }: { actor: Actor }) {
  const { workspace } = useDesk();
  const query = useSignal("");
  const limit = useSignal(PAGE);
  const t = words.value;
  const found = findSessions(workspace.sessions.value, query.value, statusWord);
  const selectedId = address.value.trace ? null : workspace.current.value?.sessionId;
  return (
    <Pane name="sessions" head={<Brand />}>
      <div class="sessions-tools stack">
        <NewSessionButton />
        <Search id="session-search" query={query} label={t.sessions.search} />
      </div>
      <div class="session-list">
        <h2 class="faint">{t.sessions.title}</h2>
        <ul class="plain-list">
          {found.slice(0, limit.value).map((session) => (
            <SessionLink key={session.id} session={session} selected={session.id === selectedId} />
          ))}
        </ul>
        {found.length > limit.value && (
          <Button look="quiet small" onClick={() => (limit.value += PAGE)}>
            {t.showMore}
          </Button>
        )}
        {found.length === 0 && workspace.current.value && (
          <p class="faint">{query.value ? t.sessions.noMatch : t.sessions.none}</p>
        )}
      </div>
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
            <span class="faint clip">{roleWord(actor.role)}</span>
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
      {words.value.sessions.create}
    </Button>
  );
}

function SessionLink({ session, selected }: { session: Session; selected: boolean }) {
  const title = session.title ?? words.value.sessions.untitled;
  function choose(): void {
    go({ session: session.id, trace: null });
    drawer.value = null;
    focusSoon("command-input");
  }
  return (
    <li>
      <a
        class="session"
        href={writeAddress({ session: session.id })}
        aria-current={selected ? "page" : undefined}
        onClick={followInPlace(choose)}
      >
        <span class="clip" title={title}>
          {title}
        </span>
        <span class="session-facts" data-tone={toneOf(session.status)}>
          <span class="dot" />
          <span class="clip">
            {[statusWord(session.status), session.profile].filter(Boolean).join(" · ")}
          </span>
          <Ago at={session.updatedAt} />
        </span>
      </a>
    </li>
  );
}

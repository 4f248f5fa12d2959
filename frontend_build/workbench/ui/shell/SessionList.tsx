import { effect, useComputed, useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect } from "preact/hooks";
import type { Session } from "../../api/shapes.ts";
import { formatPageUrl } from "../../state/pageUrl.ts";
import { findSessions } from "../../state/sessionSearch.ts";
import { drawer, focusSoon } from "../browser/layout.ts";
import { followInPlace, navigate, pageUrl } from "../browser/location.ts";
import { useUserState, useWorkbench } from "../context.ts";
import { statusLabel, strings } from "../i18n/index.ts";
import { toneOf } from "../parts/Badge.tsx";
import { Button } from "../parts/Button.tsx";
import { isComposing, Search } from "../parts/Fields.tsx";
import { FailureNotice } from "../parts/Notice.tsx";
import { Ago } from "../parts/Time.tsx";

const PAGE = 100;

const rowId = (sessionId: string) => `session-${sessionId}`;

/** `children` are shown above the search box. */
export function SessionList({ children }: { children: ComponentChildren }) {
  const userState = useUserState();
  const query = useSignal("");
  const limit = useSignal(PAGE);
  /**
   * The session that the arrow keys chose. It is an id, not an index, because the list can be reordered
   * between two presses.
   */
  const arrowKeyId = useSignal<string | null>(null);
  // These are signals, so that the key handler sees current values even if no render has happened yet.
  const matches = useComputed(() =>
    findSessions(userState.workspace.sessions.value ?? [], query.value, statusLabel),
  );
  const highlighted = useComputed(
    () =>
      matches.value.find(({ id }) => id === arrowKeyId.value) ??
      (query.value.trim() ? matches.value[0] : undefined),
  );
  const t = strings.value;
  const all = userState.workspace.sessions.value;
  const [found, active] = [matches.value, highlighted.value];
  const selectedId = pageUrl.value.trace ? null : userState.shownSessionId.value;
  const inView = active?.id ?? selectedId;
  const place = found.findIndex(({ id }) => id === inView);
  const count = Math.max(limit.value, place + 1);

  // Reset the highlight synchronously. useSignalEffect waits for the next frame, so it could undo an arrow key.
  useLayoutEffect(
    () =>
      effect(() => {
        void [query.value, userState.shownSessionId.value];
        arrowKeyId.value = null;
      }),
    [query, userState, arrowKeyId],
  );
  useLayoutEffect(() => {
    if (inView && place >= 0) document.getElementById(rowId(inView))?.scrollIntoView({ block: "nearest" });
  }, [inView, place]);

  function choose(id: string): void {
    navigate({ trace: null });
    void userState.select(id);
    drawer.value = null;
    focusSoon("command-input");
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (isComposing(event)) return;
    const [rows, current] = [matches.value, highlighted.value];
    const at = current ? rows.indexOf(current) : -1;
    if (event.key === "ArrowDown") arrowKeyId.value = rows[(at + 1) % rows.length]?.id ?? null;
    else if (event.key === "ArrowUp") arrowKeyId.value = rows.at(Math.max(at, 0) - 1)?.id ?? null;
    else if (event.key === "Enter" && current) {
      choose(current.id);
      query.value = "";
      arrowKeyId.value = null;
    } else return;
    event.preventDefault();
  }

  return (
    <>
      <div class="sessions-tools stack">
        {children}
        <Search
          id="session-search"
          query={query}
          label={t.sessions.search}
          aria-controls="session-list"
          aria-activedescendant={active && rowId(active.id)}
          onKeyDown={onKeyDown}
        />
      </div>
      <div class="session-list" id="session-list">
        <h2 class="faint">{t.sessions.title}</h2>
        <ListFailure />
        <ul class="plain-list">
          {found.slice(0, count).map((session) => (
            <SessionLink
              key={session.id}
              session={session}
              selected={session.id === selectedId}
              active={session === active}
              searching={query.value.trim() !== ""}
              onChoose={choose}
            />
          ))}
        </ul>
        {found.length > count && (
          <Button look="quiet small" onClick={() => (limit.value = count + PAGE)}>
            {t.showMore}
          </Button>
        )}
        {all && found.length === 0 && (
          <p class="faint">{all.length > 0 ? t.sessions.noMatch : t.sessions.none}</p>
        )}
      </div>
    </>
  );
}

function ListFailure() {
  const { value, failure } = useUserState().workspace.list;
  const { apiClient } = useWorkbench();
  const t = strings.value;
  if (apiClient.lacks("sessions"))
    return (
      <p class="faint" data-code="no_session_list">
        {t.sessions.onlySeen}
      </p>
    );
  if (!failure.value) return value.value ? null : <p class="faint">{t.loading}</p>;
  // The connection banner already reports a lost connection.
  if (value.value && apiClient.isDown.value) return null;
  const heading = value.value ? t.outOfDate : t.sessions.notListed;
  return <FailureNotice failure={failure.value} heading={heading} text={t.tryingAgain} />;
}

type LinkProps = {
  session: Session;
  selected: boolean;
  active: boolean;
  searching: boolean;
  onChoose(id: string): void;
};

function SessionLink({ session, selected, active, searching, onChoose }: LinkProps) {
  const userState = useUserState();
  const t = strings.value.sessions;
  const { id, firstMessage, status } = session;
  const title = session.title ?? t.untitled;
  const unsent = useComputed(() => userState.hasUnsentWork(id));
  return (
    <li>
      <a
        id={rowId(id)}
        class="session"
        href={formatPageUrl({ session: id })}
        aria-current={selected ? "page" : undefined}
        data-active={active || undefined}
        onClick={followInPlace(() => onChoose(id))}
      >
        <span class="clip" title={title}>
          {title}
        </span>
        {searching && firstMessage && firstMessage !== title && (
          <span class="faint clip">{firstMessage}</span>
        )}
        <span class="session-facts" data-tone={toneOf(status)}>
          {status && <span class="dot" />}
          <span class="clip">{[statusLabel(status), session.profile].filter(Boolean).join(" · ")}</span>
          {!selected && unsent.value && <span class="caution">{t.unsent}</span>}
          <Ago at={session.updatedAt} />
        </span>
      </a>
    </li>
  );
}

/**
 * The address bar and the history. Each session or trace that the tab shows gets an entry, and while a dialog or
 * drawer is open there is one more on top, so that Back closes it.
 */

import { batch, effect, signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { formatPageUrl, type PageUrl, parsePageUrl } from "../../state/pageUrl.ts";
import type { UserState } from "../../state/userState.ts";

/** `mirrors`: the session in the address was only shown. Loading it again is no request to select it. */
type Entry = Readonly<{ mirrors?: boolean; overlay?: boolean }>;
type View = Omit<PageUrl, "session">;

const here = () => parsePageUrl(location.search);
const entry = (): Entry => history.state ?? {};
const placeOf = (target: PageUrl) => formatPageUrl({ ...target, panel: null });

export const pageUrl = signal<View>(here());
/** What closes each open dialog or drawer, the topmost last. */
const overlays = signal<readonly (() => void)[]>([]);

export function navigate(changes: Partial<View>): void {
  pageUrl.value = { ...pageUrl.value, ...changes };
}

export const setPanel = (panel: PageUrl["panel"]) => navigate({ panel });

/** The session in the address was the last user's. */
export function clearPageUrl(): void {
  history.replaceState({ mirrors: true }, "", "/");
  pageUrl.value = here();
}

/** Where signing in comes back to. A session that was only shown is left out, or it would be selected. */
export const returnUrl = () =>
  formatPageUrl({ ...pageUrl.value, session: entry().mirrors ? null : here().session });

export const shareableUrl = (target: Partial<PageUrl>) => location.origin + formatPageUrl(target);

/** Lets the browser handle a click that asks for a new tab. */
export function followInPlace(action: () => void) {
  return (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    action();
  };
}

export function useBackToClose(open: boolean, onClose: () => void): void {
  const latest = useRef(onClose);
  latest.current = onClose;
  useLayoutEffect(() => {
    if (!open) return;
    const close = () => latest.current();
    overlays.value = [...overlays.peek(), close];
    return () => {
      overlays.value = overlays.peek().filter((other) => other !== close);
    };
  }, [open]);
}

/** Returns what stops it. */
export function bindPageUrl(userState: UserState): () => void {
  /** Our own history.back() has not finished, and the history must be left alone until it has. */
  let returning = false;
  /** The current entry's place has been seen. One that never loaded is not worth coming back to. */
  let seen = false;
  let timer: ReturnType<typeof setTimeout> | undefined;

  function wanted(): PageUrl {
    const { trace, panel } = pageUrl.value;
    return { session: trace ? null : userState.shownSessionId.value, trace, panel };
  }

  function write(): void {
    if (returning || (!userState.workspace.current.value && !userState.shownSessionId.value)) return;
    const target = wanted();
    const covered = overlays.value.length > 0 || target.panel !== null;
    const moved = placeOf(target) !== placeOf(here());
    if (entry().overlay && (moved || !covered)) {
      returning = true;
      history.back();
      return;
    }
    const mirrors = userState.selection.pending.value === 0;
    if (!entry().overlay)
      history[moved && seen ? "pushState" : "replaceState"]({ mirrors }, "", placeOf(target));
    if (covered) {
      const method = entry().overlay ? "replaceState" : "pushState";
      history[method]({ mirrors, overlay: true }, "", formatPageUrl(target));
    }
    seen =
      target.trace !== null ||
      userState.session.value !== undefined ||
      userState.conversation.value !== undefined;
  }

  /** After the render, so that one action of the user's makes one entry. */
  function writeSoon(): void {
    clearTimeout(timer);
    timer = setTimeout(write);
  }

  function applyUrl({ session, trace, panel }: PageUrl): void {
    pageUrl.value = { trace, panel };
    seen = false;
    if (session && !trace) void userState.select(session);
  }

  function onPopState(): void {
    const [target, closers] = [here(), overlays.peek()];
    const stays = placeOf(target) === placeOf(wanted());
    if (returning) returning = false;
    else if (stays && closers.length > 0) closers.at(-1)?.();
    else if (stays) setPanel(target.panel);
    else
      batch(() => {
        for (const close of closers) close();
        applyUrl(target);
      });
    writeSoon();
  }

  const { session } = here();
  if (session && entry().mirrors) userState.reopen(session);
  else applyUrl(here());
  addEventListener("popstate", onPopState);
  const stop = effect(() => {
    void [wanted(), overlays.value, userState.selection.pending.value, userState.workspace.selectedId.value];
    void [userState.session.value, userState.conversation.value, userState.workspace.current.value];
    writeSoon();
  });
  return () => {
    stop();
    clearTimeout(timer);
    removeEventListener("popstate", onPopState);
  };
}

/**
 * Keeps the URL and the browser history in step with the page. Each session or trace that the tab shows gets
 * a history entry. While a dialog or drawer is open there is one more entry on top, so that Back closes it.
 */

import { batch, effect, signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { formatPageUrl, type PageUrl, parsePageUrl } from "../../state/pageUrl.ts";
import { returnAddress } from "../../state/returnAddress.ts";
import type { UserState } from "../../state/userState.ts";

/**
 * The state of a history entry. `mirrors`: the URL only reflects the session that was shown, so a reload must
 * not select that session. `overlay`: this is the extra entry of a dialog or drawer.
 */
type Entry = Readonly<{ mirrors?: boolean; overlay?: boolean }>;
type View = Omit<PageUrl, "session">;

const here = () => parsePageUrl(location.search);
const entry = (): Entry => history.state ?? {};
const placeOf = (target: PageUrl) => formatPageUrl({ ...target, panel: null });

export const pageUrl = signal<View>(here());
/** The close function of each open dialog or drawer, the topmost last. */
const overlays = signal<readonly (() => void)[]>([]);

export function navigate(changes: Partial<View>): void {
  pageUrl.value = { ...pageUrl.value, ...changes };
}

export const setPanel = (panel: PageUrl["panel"]) => navigate({ panel });

/** Resets the URL after a sign-out, because it names the last user's session. */
export function clearPageUrl(): void {
  history.replaceState({ mirrors: true }, "", "/");
  pageUrl.value = here();
}

export const askedReturn = () => returnAddress(new URL(location.href));

/**
 * The URL to return to after sign-in. It leaves out a session that was only shown, which would otherwise be
 * selected.
 */
export function returnUrl(): string {
  // cloud-api returns only to its own origin, so the way to another port leads through this page again.
  const address = askedReturn();
  if (address) return `/?return=${encodeURIComponent(address)}`;
  return formatPageUrl({ ...pageUrl.value, session: entry().mirrors ? null : here().session });
}

export const shareableUrl = (target: Partial<PageUrl>) => location.origin + formatPageUrl(target);

/**
 * Makes a link's click handler that runs `action` instead of navigating. A click with a modifier key, such as
 * for a new tab, is left to the browser.
 */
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

/** Starts syncing the URL with the user's state, in both directions. Returns a function that stops it. */
export function bindPageUrl(userState: UserState): () => void {
  /**
   * True while this module's own history.back() is pending. The history must not be changed until it
   * finishes.
   */
  let returning = false;
  /**
   * True if the current entry's session or trace has been shown. An entry that never loaded is replaced, not
   * kept for Back.
   */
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

  /** Updates the history after the render, so that one user action makes only one entry. */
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

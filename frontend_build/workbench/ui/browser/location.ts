/**
 * The address bar and the history. Each session or trace that the tab shows gets an entry, and while a dialog or
 * drawer is open there is one more on top, so that Back closes it.
 */

import { batch, effect, signal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type Address, readAddress, writeAddress } from "../../state/address.ts";
import type { Desk } from "../../state/desk.ts";

/** `mirrors`: the session in the address was only shown. Loading it again is no request to select it. */
type Entry = Readonly<{ mirrors?: boolean; overlay?: boolean }>;
type View = Omit<Address, "session">;

const here = () => readAddress(location.search);
const entry = (): Entry => history.state ?? {};
const placeOf = (target: Address) => writeAddress({ ...target, panel: null });

export const address = signal<View>(here());
/** What closes each open dialog or drawer, the topmost last. */
const overlays = signal<readonly (() => void)[]>([]);

export function go(changes: Partial<View>): void {
  address.value = { ...address.value, ...changes };
}

export const setPanel = (panel: Address["panel"]) => go({ panel });

/** The session in the address was the last user's. */
export function forgetAddress(): void {
  history.replaceState({ mirrors: true }, "", "/");
  address.value = here();
}

/** Where signing in comes back to. A session that was only shown is left out, or it would be selected. */
export const returnAddress = () =>
  writeAddress({ ...address.value, session: entry().mirrors ? null : here().session });

export const shareable = (target: Partial<Address>) => location.origin + writeAddress(target);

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
export function bindAddress(desk: Desk): () => void {
  /** Our own history.back() has not finished, and the history must be left alone until it has. */
  let returning = false;
  /** The current entry's place has been seen. One that never loaded is not worth coming back to. */
  let seen = false;
  let timer: ReturnType<typeof setTimeout> | undefined;

  function wanted(): Address {
    const { trace, panel } = address.value;
    return { session: trace ? null : desk.shown.value, trace, panel };
  }

  function write(): void {
    if (returning || (!desk.workspace.current.value && !desk.shown.value)) return;
    const target = wanted();
    const covered = overlays.value.length > 0 || target.panel !== null;
    const moved = placeOf(target) !== placeOf(here());
    if (entry().overlay && (moved || !covered)) {
      returning = true;
      history.back();
      return;
    }
    const mirrors = desk.selection.pending.value === 0;
    if (!entry().overlay)
      history[moved && seen ? "pushState" : "replaceState"]({ mirrors }, "", placeOf(target));
    if (covered) {
      const method = entry().overlay ? "replaceState" : "pushState";
      history[method]({ mirrors, overlay: true }, "", writeAddress(target));
    }
    seen = target.trace !== null || desk.session.value !== undefined || desk.conversation.value !== undefined;
  }

  /** After the render, so that one action of the user's makes one entry. */
  function writeSoon(): void {
    clearTimeout(timer);
    timer = setTimeout(write);
  }

  function obey({ session, trace, panel }: Address): void {
    address.value = { trace, panel };
    seen = false;
    if (session && !trace) void desk.select(session);
  }

  function onTravel(): void {
    const [target, closers] = [here(), overlays.peek()];
    const stays = placeOf(target) === placeOf(wanted());
    if (returning) returning = false;
    else if (stays && closers.length > 0) closers.at(-1)?.();
    else if (stays) setPanel(target.panel);
    else
      batch(() => {
        for (const close of closers) close();
        obey(target);
      });
    writeSoon();
  }

  const { session } = here();
  if (session && entry().mirrors) desk.reopen(session);
  else obey(here());
  addEventListener("popstate", onTravel);
  const stop = effect(() => {
    void [wanted(), overlays.value, desk.selection.pending.value, desk.workspace.selectedId.value];
    void [desk.session.value, desk.conversation.value, desk.workspace.current.value];
    writeSoon();
  });
  return () => {
    stop();
    clearTimeout(timer);
    removeEventListener("popstate", onTravel);
  };
}

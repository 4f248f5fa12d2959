/** The address bar. It shows the workspace's session, and only a link that the user follows selects one. */

import { effect, signal, untracked } from "@preact/signals";
import { type Address, readAddress, writeAddress } from "../../state/address.ts";
import type { Desk } from "../../state/desk.ts";

export const address = signal(readAddress(location.search));

function show(next: Address, method: "pushState" | "replaceState", mirrors: boolean): void {
  history[method]({ ...history.state, mirrors }, "", writeAddress(next));
  address.value = next;
}

export function go(changes: Partial<Address>): void {
  const next = { ...address.value, ...changes };
  if (writeAddress(next) !== writeAddress(address.value))
    show(next, "pushState", next.session === address.value.session);
}

export function setPanel(panel: Address["panel"]): void {
  show({ ...address.value, panel }, "replaceState", history.state?.mirrors === true);
}

/** The session in the address was the last user's. */
export function forgetAddress(): void {
  show({ session: null, trace: null, panel: null }, "replaceState", true);
}

/** Where signing in comes back to. A session that only mirrored the selection is left out, or it would be selected. */
export const returnAddress = () =>
  writeAddress({ ...address.value, ...(history.state?.mirrors && { session: null }) });

export const shareable = (target: Partial<Address>) => location.origin + writeAddress(target);

/** Lets the browser handle a click that asks for a new tab. */
export function followInPlace(action: () => void) {
  return (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    action();
  };
}

/** Returns what stops it. */
export function bindAddress(desk: Desk): () => void {
  const selecting = signal(false);

  async function obey(session: string): Promise<void> {
    selecting.value = true;
    history.replaceState({ ...history.state, mirrors: true }, "");
    await desk.select(session);
    selecting.value = false;
  }

  function travel(): void {
    history.replaceState({ ...history.state, mirrors: false }, "");
    address.value = readAddress(location.search);
  }

  // Drops what only the sign-in page reads, or its error would be shown again at the next sign-in.
  history.replaceState(history.state, "", writeAddress(address.peek()));
  addEventListener("popstate", travel);
  const stop = effect(() => {
    const shown = address.value;
    const workspace = desk.workspace.current.value;
    if (selecting.value) return;
    untracked(() => {
      // An entry that only mirrored the workspace is no request: reloading a tab must not undo the CLI's choice.
      if (shown.session && !history.state?.mirrors) void obey(shown.session);
      else if (workspace) {
        const session = shown.trace ? null : workspace.sessionId;
        if (session !== shown.session) show({ ...shown, session }, "replaceState", true);
      }
    });
  });
  return () => {
    stop();
    removeEventListener("popstate", travel);
  };
}

/** Who is signed in. Only a clear answer changes that: while it cannot be checked, nobody is signed out. */

import { signal } from "@preact/signals";
import type { Cloud } from "../api/cloud.ts";
import { type Actor, type LoginInfo, readSignOut } from "../api/shapes.ts";
import type { Failure } from "../core/index.ts";
import { fields } from "../core/json.ts";
import { newId, type Platform } from "./platform.ts";

export type LoginState = Readonly<
  | { phase: "checking" }
  | { phase: "anonymous"; why: "arrived" | "expired" | "signed-out"; oidc: boolean }
  | ({ phase: "authenticated"; actor: Actor } & Omit<LoginInfo, "actor">)
>;

export type SignedIn = Extract<LoginState, { phase: "authenticated" }>;

/** Tabs share one cookie, so each tells the others when it has changed. */
const CHANGED = "hwlab.v1.login-changed";
/** Set from the moment that someone asks to sign out until someone signs in again. */
const SIGN_OUT = "hwlab.v1.sign-out";
const REDIRECTED = "hwlab.v1.redirected-at";
const REDIRECT_LOOP_MS = 10_000;

/** `confirmed` means that the login is known to have ended, so any login seen later is a new one. */
type SignOut = Readonly<{ confirmed: boolean; endSessionUrl: string | null }>;

function parseSignOut(stored: string | null): SignOut | null {
  if (stored === null) return null;
  try {
    const saved = fields(JSON.parse(stored));
    return { confirmed: saved.confirmed === true, ...readSignOut(saved) };
  } catch {
    return { confirmed: false, endSessionUrl: null };
  }
}

export function createLogin({ store, now }: Pick<Platform, "store" | "now">, cloud: Cloud) {
  const state = signal<LoginState>({ phase: "checking" });
  const lastSignOut = signal<SignOut | null>(null);
  /** The provider's sign-out page, in the one tab that should go there now. */
  const leaveFor = signal<string | null>(null);
  let latest = 0;

  function saveSignOut(signOut: SignOut | null): void {
    store.set(SIGN_OUT, signOut && JSON.stringify(signOut));
    lastSignOut.value = signOut;
  }

  function showSignedOut(): void {
    if (state.value.phase !== "authenticated") return;
    state.value = { phase: "anonymous", why: "signed-out", oidc: state.value.oidc };
  }

  async function check(): Promise<void> {
    const mine = ++latest;
    const stored = store.get(SIGN_OUT);
    const signOut = parseSignOut(stored);
    lastSignOut.value = signOut;
    // The last user's work must leave the screen even if cloud-api cannot be reached.
    if (signOut?.confirmed) showSignedOut();

    const result = await cloud.login();
    if (mine !== latest) return;
    // The response may be from before a sign-out or a sign-in in another tab.
    if (store.get(SIGN_OUT) !== stored) return check();

    if (result.ok && result.value.actor) {
      if (signOut?.confirmed) saveSignOut(null);
      if (state.value.phase !== "authenticated") store.set(CHANGED, newId("in"));
      store.set(REDIRECTED, null);
      state.value = { ...result.value, phase: "authenticated", actor: result.value.actor };
    } else if (result.ok || [401, 403].includes(result.failure.httpStatus ?? 0)) {
      if (signOut) saveSignOut({ ...signOut, confirmed: true });
      if (state.value.phase === "anonymous") return;
      const why = state.value.phase === "checking" ? "arrived" : signOut ? "signed-out" : "expired";
      state.value = { phase: "anonymous", why, oidc: result.ok ? result.value.oidc : true };
    }
  }

  store.watch((key) => {
    if (key === CHANGED || key === SIGN_OUT) void check();
  });

  return {
    state,
    lastSignOut,
    leaveFor,
    check,

    /**
     * False after a sign-out, when the provider could sign the last user straight back in. Also false for a browser
     * that has just come back with no cookie, and would go round for ever.
     */
    mayRedirect(): boolean {
      if (store.get(SIGN_OUT) !== null) return false;
      const recent = now() - Number(store.get(REDIRECTED)) < REDIRECT_LOOP_MS;
      store.set(REDIRECTED, String(now()));
      return !recent;
    },

    async signIn(username: string, password: string): Promise<Failure | null> {
      const result = await cloud.signIn(username, password);
      if (!result.ok) return result.failure;
      await check();
      return null;
    },

    /** A sign-out that did not arrive has left the cookie valid, so it is reported and not pretended. */
    async signOut(): Promise<Failure | null> {
      // Saved first: the response may be lost, or the tab closed before it comes.
      saveSignOut({ confirmed: false, endSessionUrl: null });
      const result = await cloud.signOut();
      if (!result.ok && result.failure.httpStatus !== 401) {
        void check();
        return result.failure;
      }
      const endSessionUrl = result.ok ? result.value.endSessionUrl : null;
      saveSignOut({ confirmed: true, endSessionUrl });
      store.set(CHANGED, newId("out"));
      showSignedOut();
      leaveFor.value = endSessionUrl;
      return null;
    },
  };
}

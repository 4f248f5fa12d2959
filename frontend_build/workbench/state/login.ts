/** Tracks who is signed in. Only a definite response changes that: a check that fails signs nobody out. */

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

/** Tabs share one cookie. A tab writes this storage key to tell the others that the cookie has changed. */
const CHANGED = "hwlab.v1.login-changed";
/** This key is set from the moment that someone asks to sign out until the next sign-in. */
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
  /** The identity provider's sign-out URL. Set only in the tab that should navigate there now. */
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
     * Whether the page may redirect to the identity provider by itself. False after a sign-out, because the
     * provider could sign the last user straight back in. Also false just after a redirect that set no
     * cookie, to prevent a redirect loop.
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

    /**
     * If the request fails, the cookie may still be valid, so this returns the failure and does not show the
     * user as signed out.
     */
    async signOut(): Promise<Failure | null> {
      // Store this before the request: the response may be lost, or the tab closed before it arrives.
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

/** Who is signed in. Only a clear answer changes that: while it cannot be checked, nobody is signed out. */

import { signal } from "@preact/signals";
import type { Cloud } from "../api/cloud.ts";
import type { Actor, LoginAnswer } from "../api/shapes.ts";
import type { Failure } from "../core/index.ts";
import { newId, type Platform } from "./platform.ts";

export type LoginState = Readonly<
  | { phase: "checking" }
  | { phase: "anonymous"; why: "arrived" | "expired" | "signed-out"; oidc: boolean }
  | ({ phase: "authenticated"; actor: Actor } & Omit<LoginAnswer, "actor">)
>;

export type SignedIn = Extract<LoginState, { phase: "authenticated" }>;

/** Tabs share one cookie, so each tells the others when it has changed. */
const CHANGED = "hwlab.v1.login-changed";
const REDIRECTED = "hwlab.v1.redirected-at";
const REDIRECT_LOOP_MS = 10_000;

export function createLogin({ store, now }: Platform, cloud: Cloud) {
  const state = signal<LoginState>({ phase: "checking" });
  let latest = 0;
  let signedOut = false;

  async function check(): Promise<void> {
    const mine = ++latest;
    const answer = await cloud.login();
    if (mine !== latest) return;
    if (answer.ok && answer.value.actor) {
      if (state.value.phase !== "authenticated") store.set(CHANGED, newId("in"));
      store.set(REDIRECTED, null);
      signedOut = false;
      state.value = { ...answer.value, phase: "authenticated", actor: answer.value.actor };
    } else if (answer.ok || [401, 403].includes(answer.failure.httpStatus ?? 0)) {
      if (state.value.phase === "anonymous") return;
      const why = signedOut ? "signed-out" : state.value.phase === "checking" ? "arrived" : "expired";
      state.value = { phase: "anonymous", why, oidc: answer.ok ? answer.value.oidc : true };
    }
  }

  store.watch((key) => {
    if (key !== CHANGED) return;
    signedOut = store.get(CHANGED)?.startsWith("out") ?? false;
    void check();
  });

  return {
    state,
    check,

    /** False for a browser that has just come back with no cookie, and would go round for ever. */
    mayRedirect(): boolean {
      const recent = now() - Number(store.get(REDIRECTED)) < REDIRECT_LOOP_MS;
      store.set(REDIRECTED, String(now()));
      return !recent;
    },

    async signIn(username: string, password: string): Promise<Failure | null> {
      const answer = await cloud.signIn(username, password);
      if (!answer.ok) return answer.failure;
      await check();
      return null;
    },

    /** A sign-out that did not arrive has left the cookie valid, so it is reported and not pretended. */
    async signOut(): Promise<Failure | null> {
      const answer = await cloud.signOut();
      if (!answer.ok && answer.failure.httpStatus !== 401) return answer.failure;
      latest++;
      store.set(CHANGED, newId("out"));
      state.value = {
        phase: "anonymous",
        why: "signed-out",
        oidc: "oidc" in state.value && state.value.oidc,
      };
      return null;
    },
  };
}

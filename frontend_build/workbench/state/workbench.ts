/** The state that lasts as long as the page, and the UserState of whoever is signed in. */

import { computed, effect, signal, untracked } from "@preact/signals";
import { createApiClient } from "./apiClient.ts";
import { createLogin } from "./login.ts";
import type { Platform } from "./platform.ts";
import { createPreferences } from "./preferences.ts";
import { startRefresher } from "./refresher.ts";
import { openUserState, type UserState } from "./userState.ts";

const HEALTH_CHECK_MS = 15_000;
const RETRY_MS = 2000;

export type Workbench = ReturnType<typeof createWorkbench>;

export function createWorkbench(platform: Platform) {
  const preferences = createPreferences(platform.store);
  const apiClient = createApiClient(platform);
  const login = createLogin(platform, apiClient.cloud);
  const userState = signal<UserState | null>(null);
  const windowMs = computed(() => preferences.current.value.codeAgentTimeoutMs);
  const actorId = computed(() => ("actor" in login.state.value ? login.state.value.actor.id : null));

  const healthCheck = startRefresher(
    platform,
    async () => {
      await Promise.all([apiClient.probeEdge(), login.check()]);
    },
    () => (apiClient.isDown.value || login.state.value.phase === "checking" ? RETRY_MS : HEALTH_CHECK_MS),
  );

  effect(() => {
    if (apiClient.authFailures.value > 0) void healthCheck.refresh();
  });

  // Wait before checking: if some requests fail and others work, an immediate check would cause a tight loop.
  effect(() => (apiClient.isDown.value ? platform.setTimer(healthCheck.refresh, RETRY_MS) : undefined));

  effect(() => {
    const id = actorId.value;
    const opened = id === null ? null : untracked(() => openUserState(platform, apiClient, id, windowMs));
    userState.value = opened;
    return opened?.close;
  });

  return { platform, preferences, apiClient, login, userState };
}

/** All that lasts as long as the page, and the desk of whoever is signed in. */

import { computed, effect, signal, untracked } from "@preact/signals";
import { type Desk, openDesk } from "./desk.ts";
import { createLink } from "./link.ts";
import { createLogin } from "./login.ts";
import type { Platform } from "./platform.ts";
import { createPreferences } from "./preferences.ts";
import { startRefresher } from "./refresher.ts";

const PULSE_MS = 15_000;
const RETRY_MS = 2000;

export type Workbench = ReturnType<typeof createWorkbench>;

export function createWorkbench(platform: Platform) {
  const preferences = createPreferences(platform.store);
  const link = createLink(platform);
  const login = createLogin(platform, link.cloud);
  const desk = signal<Desk | null>(null);
  const windowMs = computed(() => preferences.current.value.codeAgentTimeoutMs);
  const actorId = computed(() => ("actor" in login.state.value ? login.state.value.actor.id : null));

  const pulse = startRefresher(
    platform,
    async () => {
      await Promise.all([link.probeEdge(), login.check()]);
    },
    () => (link.broken.value || login.state.value.phase === "checking" ? RETRY_MS : PULSE_MS),
  );

  effect(() => {
    if (link.challenges.value > 0) void pulse.refresh();
  });

  // Not at once: where some requests fail and others work, failure and recovery would chase each other.
  effect(() => (link.broken.value ? platform.setTimer(pulse.refresh, RETRY_MS) : undefined));

  effect(() => {
    const id = actorId.value;
    const opened = id === null ? null : untracked(() => openDesk(platform, link, id, windowMs));
    desk.value = opened;
    return opened?.close;
  });

  return { platform, preferences, link, login, desk };
}

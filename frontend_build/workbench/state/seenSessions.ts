/**
 * Remembers the sessions that this browser has shown, for a cloud-api that has no session list or no titles.
 */

import { signal } from "@preact/signals";
import { type Message, readSession } from "../api/shapes.ts";
import { fields, text } from "../core/json.ts";
import { redact } from "../core/redact.ts";
import type { UserStorage } from "./userStorage.ts";

const PREVIEW_CHARS = 80;

export function openSeenSessions(userStorage: UserStorage, now: () => number) {
  const renewed = new Set<string>();
  const load = () =>
    userStorage
      .all("sessions")
      .map((value) => ({ ...readSession(value), status: text(fields(value).status) ?? "" }))
      .sort((a, b) => (b.updatedAt ?? 0) - (a.updatedAt ?? 0));
  const all = signal(load());

  function reload(): void {
    all.value = load();
  }

  return {
    all,
    close: userStorage.watch("sessions", reload),

    remember(sessionId: string, messages: readonly Message[], status: string | null): void {
      const first = redact(messages.find(({ fromUser }) => fromUser)?.text ?? "")
        .trim()
        .replace(/\s+/g, " ");
      const [known, last] = [fields(userStorage.get(`sessions/${sessionId}`)), messages.at(-1)?.createdAt];
      const session = {
        sessionId,
        firstUserMessagePreview:
          known.firstUserMessagePreview || Array.from(first).slice(0, PREVIEW_CHARS).join(""),
        updatedAt: last ? new Date(last).toISOString() : (known.updatedAt ?? new Date(now()).toISOString()),
        // Store only final statuses. Any other would soon be out of date.
        status: status === "failed" || status === "evicted" ? status : "",
      };
      // Write once per page load even if nothing changed, to restart the item's one-week expiry.
      if (renewed.has(sessionId) && JSON.stringify(session) === JSON.stringify(known)) return;
      renewed.add(sessionId);
      userStorage.set(`sessions/${sessionId}`, session);
      reload();
    },
  };
}

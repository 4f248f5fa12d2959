/** The sessions that this browser has shown, to go back to where cloud-api has no list of them. */

import { signal } from "@preact/signals";
import { type Message, readSession } from "../api/shapes.ts";
import { fields } from "../core/json.ts";
import type { Shelf } from "./shelf.ts";

const PREVIEW_CHARS = 80;

export function openSeenSessions(shelf: Shelf, now: () => number) {
  // A status is not kept: it would be out of date.
  const load = () =>
    shelf
      .all("sessions")
      .map((value) => ({ ...readSession(value), status: "" }))
      .sort((a, b) => (b.updatedAt ?? 0) - (a.updatedAt ?? 0));
  const all = signal(load());

  function reload(): void {
    all.value = load();
  }

  return {
    all,
    close: shelf.watch("sessions", reload),

    remember(sessionId: string, messages: readonly Message[]): void {
      const first = messages
        .find(({ fromUser }) => fromUser)
        ?.text.trim()
        .replace(/\s+/g, " ");
      const [known, last] = [fields(shelf.get(`sessions/${sessionId}`)), messages.at(-1)?.createdAt];
      shelf.set(`sessions/${sessionId}`, {
        sessionId,
        firstUserMessagePreview:
          known.firstUserMessagePreview ||
          Array.from(first ?? "")
            .slice(0, PREVIEW_CHARS)
            .join(""),
        updatedAt: last ? new Date(last).toISOString() : (known.updatedAt ?? new Date(now()).toISOString()),
      });
      reload();
    },
  };
}

/** Finding sessions. */

import type { Session } from "../api/shapes.ts";

/** An input method in full-width mode types other code points for the same letters and digits. */
const fold = (text: string) => text.normalize("NFKC").toLowerCase();

/** Sessions in which every word is found, in any order. The list shows no ids, so only a whole id finds one. */
export function findSessions(
  sessions: readonly Session[],
  query: string,
  statusLabel: (status: string) => string,
) {
  const words = fold(query).split(/\s+/).filter(Boolean);
  return sessions.filter(({ id, title, firstMessage, profile, status }) => {
    const text = fold([title, firstMessage, profile, statusLabel(status)].join("\n"));
    return words.every((word) => text.includes(word) || word === fold(id));
  });
}

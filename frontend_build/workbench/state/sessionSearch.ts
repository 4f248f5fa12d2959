/** Searches the session list. */

import type { Session } from "../api/shapes.ts";

/** NFKC maps the full-width letters and digits that an input method may type to the ordinary ones. */
const fold = (text: string) => text.normalize("NFKC").toLowerCase();

/**
 * Returns the sessions that contain every word of the query, in any order. The list shows no ids, so only a
 * complete id matches.
 */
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

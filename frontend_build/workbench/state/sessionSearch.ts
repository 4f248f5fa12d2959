import type { Session } from "../api/shapes.ts";
import { queryPattern } from "./search.ts";

export function findSessions(
  sessions: readonly Session[],
  query: string,
  statusWord: (status: string) => string,
) {
  const pattern = queryPattern(query);
  return sessions.filter(({ id, title, profile, status }) =>
    [id, title, profile, statusWord(status)].some((text) => !pattern || pattern.test(text ?? "")),
  );
}

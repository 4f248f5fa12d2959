/**
 * Parses and formats the page's URL. Ids go in the query: in the path, an id with a dot or a slash could be
 * mistaken for a file name.
 */

export const PANELS = ["account", "keys", "settings", "users", "help"] as const;
export type Panel = (typeof PANELS)[number];
export type PageUrl = Readonly<{ session: string | null; trace: string | null; panel: Panel | null }>;

export function parsePageUrl(search: string): PageUrl {
  const query = new URLSearchParams(search);
  return {
    session: query.get("session") || null,
    trace: query.get("trace") || null,
    panel: PANELS.find((panel) => panel === query.get("panel")) ?? null,
  };
}

export function formatPageUrl(url: Partial<PageUrl>): string {
  const pairs = Object.entries(url).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return pairs.length > 0 ? `/?${new URLSearchParams(pairs)}` : "/";
}

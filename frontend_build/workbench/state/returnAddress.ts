/** Reads `/?return=ADDRESS`: where a visitor goes after signing in. The edge's `--sign-in-url` sets it. */

/**
 * The address that `page` asks for, or null if it has none or the address is not allowed. Only the page's own
 * host name is allowed, so this is no open redirect. Any port is allowed, because all ports share the cookie.
 */
export function returnAddress(page: URL): string | null {
  const asked = page.searchParams.get("return");
  if (!asked) return null;
  try {
    // Check the parsed URL, not the text: browsers also read `//host` and `/\host` as other hosts.
    const url = new URL(asked, page.origin);
    const allowed = url.hostname === page.hostname && ["https:", page.protocol].includes(url.protocol);
    // The edge never sees a fragment, but the browser carries it across the edge's redirect.
    if (page.hash) url.hash = page.hash;
    return allowed && !url.username && !url.password ? url.href : null;
  } catch {
    return null;
  }
}

/**
 * Recovers a page that was loaded during a rolling deploy.
 *
 * index.html may come from a replica with one bundle, while the requests for its hashed files reach a replica
 * with another bundle, which responds with 404. This script has the same URL in every version, so it always
 * loads. It first retries a missing file, since the next request may reach the right replica. It then reloads
 * the page, since no replica may have the page's version any more. The reload count is kept in
 * `history.state`, which needs no storage permission.
 */

const TRIES_PER_FILE = 3;
const RELOADS = 6;
const PAUSE_MS = 250;

const tries = new Map<string, number>();
let givenUp = false;

function saveReloadCount(reloads: number): void {
  history.replaceState({ ...history.state, reloads }, "");
}

function reloadOrGiveUp(): void {
  if (givenUp) return;
  givenUp = true;
  const reloads: number = history.state?.reloads ?? 0;
  if (reloads < RELOADS) {
    saveReloadCount(reloads + 1);
    setTimeout(() => location.reload(), PAUSE_MS * 2 ** reloads);
    return;
  }
  saveReloadCount(0);
  document.getElementById("boot-waiting")?.setAttribute("hidden", "");
  document.getElementById("boot-failed")?.removeAttribute("hidden");
}

function retryFile(failed: HTMLScriptElement | HTMLLinkElement, url: string): void {
  const count = (tries.get(url) ?? 0) + 1;
  tries.set(url, count);
  if (count > TRIES_PER_FILE) {
    reloadOrGiveUp();
    return;
  }
  const next = document.createElement(failed.tagName);
  for (const { name, value } of failed.attributes) next.setAttribute(name, value);
  // A browser caches a failed module load by its full URL, so each retry needs a different query.
  next.setAttribute(failed instanceof HTMLScriptElement ? "src" : "href", `${url}?try=${count}`);
  setTimeout(() => failed.replaceWith(next), PAUSE_MS);
}

function hashedFile(event: Event): [HTMLScriptElement | HTMLLinkElement, string] | undefined {
  const element = event.target;
  if (!(element instanceof HTMLScriptElement || element instanceof HTMLLinkElement)) return undefined;
  const { pathname } = new URL(element instanceof HTMLScriptElement ? element.src : element.href);
  return pathname.startsWith("/assets/") ? [element, pathname] : undefined;
}

// `error` and `load` events do not bubble, so both listeners use the capture phase.
document.addEventListener(
  "error",
  (event) => {
    const file = hashedFile(event);
    if (file) retryFile(...file);
  },
  true,
);

const loaded = new Set<string>();
document.addEventListener(
  "load",
  (event) => {
    const file = hashedFile(event);
    if (file) loaded.add(file[0].tagName);
    if (file && loaded.size === 2) saveReloadCount(0);
  },
  true,
);

export {};

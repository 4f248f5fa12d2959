/**
 * Sends one HTTP request to the page's own origin. It never throws: a network error or an abort gives status
 * 0.
 */

import type { HttpResponse } from "../core/index.ts";

export type Call = Readonly<{ method: string; path: string; body?: object }>;
export type Exchange = Readonly<{ response: Promise<HttpResponse>; abort(): void }>;
export type Send = (call: Call, onProgress?: () => void) => Exchange;
export type Fetch = (path: string, init: RequestInit) => Promise<Response>;

export function sendWith(fetch: Fetch): Send {
  return ({ method, path, body }, onProgress) => {
    const controller = new AbortController();
    const init: RequestInit = {
      method,
      headers: { Accept: "application/json", ...(body && { "Content-Type": "application/json" }) },
      body: body ? JSON.stringify(body) : null,
      cache: "no-store",
      signal: controller.signal,
    };
    const response = fetch(path, init)
      .then((fetched) => read(fetched, onProgress))
      .catch((): HttpResponse => ({ status: 0, error: controller.signal.aborted ? "timeout" : "network" }));
    return { response, abort: () => controller.abort() };
  };
}

async function read(response: Response, onProgress?: () => void): Promise<HttpResponse> {
  // Progress is read from a clone. If the original's stream is read directly, Chromium may log a no-store
  // response as aborted, and a HAR capture then lacks the body.
  const [, text] = await Promise.all([
    onProgress && reportProgress(response.clone(), onProgress),
    response.text(),
  ]);
  const retryAfterMs = Number(response.headers.get("Retry-After")) * 1000 || null;
  return { status: response.status, body: parse(text), retryAfterMs };
}

/** Calls `onProgress` for each chunk, so that a large trace on a slow network counts as activity. */
async function reportProgress(response: Response, onProgress: () => void): Promise<void> {
  const reader = response.body?.getReader();
  while (reader && !(await reader.read()).done) onProgress();
}

/**
 * Returns null if the body is not JSON: while the edge is down, a tunnel responds with HTML or an empty body.
 */
function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

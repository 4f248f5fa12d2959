/** What this page has learnt of cloud-api's routes. The core decides; a reload asks anew. */

import { signal } from "@preact/signals";
import type { Exchange, Send } from "../api/http.ts";
import { type Answer, chooseRoute, type Feature, isMissingRoute, lacks } from "../core/index.ts";

/** The code of a request that this cloud-api has no route for. */
export const NO_ROUTE = "not_found";

export function createDialect() {
  const missing = signal<readonly string[]>([]);
  return {
    lacks: (feature: Feature) => lacks(missing.value, feature),

    /** Sends each request to the route that this cloud-api has for it, or nowhere if it is known to have none. */
    routed:
      (send: Send): Send =>
      (call, onProgress) => {
        let exchange: Exchange | undefined;
        async function ask(refused: readonly string[]): Promise<Answer> {
          const { path, missing: now } = chooseRoute(missing.peek(), call.method, call.path, refused);
          if (now.join() !== missing.peek().join()) missing.value = now;
          if (path === null) return { status: 404, body: { error: { code: NO_ROUTE } } };
          exchange = send({ ...call, path }, onProgress);
          const answer = await exchange.answer;
          return isMissingRoute(answer) ? ask([...refused, path]) : answer;
        }
        return { answer: ask([]), abort: () => exchange?.abort() };
      },
  };
}

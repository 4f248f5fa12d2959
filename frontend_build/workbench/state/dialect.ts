/**
 * Remembers, until the page is reloaded, which routes this cloud-api lacks. core/dialect.ts chooses the
 * routes.
 */

import { signal } from "@preact/signals";
import type { Exchange, Send } from "../api/http.ts";
import {
  chooseRoute,
  type Feature,
  type HttpResponse,
  isMissingRoute,
  lacks,
  responseFailure,
  restOfResult,
} from "../core/index.ts";
import { fields } from "../core/json.ts";

/** The error code for a request that this cloud-api has no route for. */
export const NO_ROUTE = "not_found";

export function createDialect() {
  const missing = signal<readonly string[]>([]);
  return {
    lacks: (feature: Feature) => lacks(missing.value, feature),

    /**
     * Wraps `send` to use the route that this cloud-api has. If it is known to have none, no request is sent
     * and the response is a 404.
     */
    routed:
      (send: Send): Send =>
      (call, onProgress) => {
        let exchange: Exchange | undefined;
        function sendTo(path: string): Promise<HttpResponse> {
          exchange = send({ ...call, path }, onProgress);
          return exchange.response;
        }
        async function tryNextRoute(refused: readonly string[]): Promise<HttpResponse> {
          const {
            path,
            missing: now,
            unknownId,
          } = chooseRoute(missing.peek(), call.method, call.path, refused);
          if (now.join() !== missing.peek().join()) missing.value = now;
          if (path === null) return { status: 404, body: { error: { code: unknownId ?? NO_ROUTE } } };
          const response = await sendTo(path);
          if (isMissingRoute(response)) return tryNextRoute([...refused, path]);
          const elsewhere = restOfResult(path, response.body);
          const rest = elsewhere && (await sendTo(elsewhere));
          // If the second request got no response, report that, so that the caller retries. If it got an
          // error response, return the first result alone.
          if (rest && rest.status === 0) return rest;
          return !rest || responseFailure(rest)
            ? response
            : { ...response, body: { ...fields(response.body), ...fields(rest.body) } };
        }
        return { response: tryNextRoute([]), abort: () => exchange?.abort() };
      },
  };
}

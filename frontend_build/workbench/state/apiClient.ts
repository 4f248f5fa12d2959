/**
 * The page's client for the edge and cloud-api. Every request goes through it, so it can derive the health of
 * both from the responses.
 */

import { batch, computed, signal } from "@preact/signals";
import { createCloud } from "../api/cloud.ts";
import type { Call } from "../api/http.ts";
import type { Build } from "../api/shapes.ts";
import { type HttpResponse, responseFailure } from "../core/index.ts";
import { createDialect } from "./dialect.ts";
import type { Platform } from "./platform.ts";

/**
 * A request is aborted after this long without a response byte. A turn's polls use the inactivity window
 * instead.
 */
export const IDLE_TIMEOUT_MS = 20_000;

export type Health = "checking" | "up" | "down";
export type ApiClient = ReturnType<typeof createApiClient>;

export function createApiClient(platform: Platform) {
  const edge = signal<Health>("checking");
  const backend = signal<Health>("checking");
  const edgeBuild = signal<Build | null>(null);
  const backendBuild = signal<Build | null>(null);
  const latencyMs = signal<number | null>(null);
  /** Counts the responses that suggest the login is no longer valid. Each increase triggers a login check. */
  const authFailures = signal(0);
  let skewMs = 0;

  function observe({ path }: Call, response: HttpResponse): void {
    const failure = responseFailure(response);
    const edgeUnreachable = failure?.source === "client" && [0, 404, 502, 503, 504].includes(response.status);
    batch(() => {
      edge.value = edgeUnreachable ? "down" : "up";
      if (edgeUnreachable) backend.value = "checking";
      else if (failure?.source === "edge") {
        if (/^upstream_|^auth_unavailable/.test(failure.code)) backend.value = "down";
      } else if (/^\/(v1|auth)/.test(path)) backend.value = "up";
      if (response.status === 401 && path.startsWith("/v1")) authFailures.value++;
    });
  }

  const { routed, lacks } = createDialect();

  const send = routed((call, onProgress) => {
    const exchange = platform.send(call, onProgress);
    void exchange.response.then((response) => {
      // Here "timeout" means that the caller aborted the request, which says nothing about the network.
      if (response.error !== "timeout") observe(call, response);
    });
    return exchange;
  });

  const sendTimed = routed((call) => {
    const wait = () => platform.setTimer(() => exchange.abort(), IDLE_TIMEOUT_MS);
    let stopWaiting = wait();
    const exchange = platform.send(call, () => {
      stopWaiting();
      stopWaiting = wait();
    });
    void exchange.response.then((response) => {
      stopWaiting();
      observe(call, response);
    });
    return exchange;
  });

  const cloud = createCloud((call) => sendTimed(call).response);

  return {
    cloud,
    send,
    lacks,
    edge,
    backend,
    edgeBuild,
    backendBuild,
    latencyMs,
    authFailures,
    isDown: computed(() => edge.value === "down" || backend.value === "down"),
    /** The current time on cloud-api's clock, for comparing with its timestamps. */
    serverNow: () => platform.now() + skewMs,

    async probeEdge(): Promise<void> {
      const started = platform.uptime();
      const build = await cloud.edgeBuild();
      latencyMs.value = build.ok ? Math.round(platform.uptime() - started) : null;
      if (build.ok) edgeBuild.value = build.value;
    },

    async probeBackend(): Promise<void> {
      const build = await cloud.backendBuild();
      if (!build.ok) return;
      backendBuild.value = build.value;
      const skew = (build.value.time ?? platform.now()) - platform.now();
      // Ignore a small difference: it is the response's travel time, not clock skew.
      skewMs = Math.abs(skew) > 3000 ? skew : 0;
    },
  };
}

/** The way to cloud-api. Every request passes here, so every answer tells which hop is working. */

import { batch, computed, signal } from "@preact/signals";
import { createCloud } from "../api/cloud.ts";
import type { Call } from "../api/http.ts";
import type { Build } from "../api/shapes.ts";
import { answerFailure, type HttpResponse } from "../core/index.ts";
import { createDialect } from "./dialect.ts";
import type { Platform } from "./platform.ts";

/** A request is given up after this long with no byte of an answer. A turn's polls have their own window. */
export const IDLE_TIMEOUT_MS = 20_000;

export type Health = "checking" | "up" | "down";
export type ApiClient = ReturnType<typeof createApiClient>;

export function createApiClient(platform: Platform) {
  const edge = signal<Health>("checking");
  const backend = signal<Health>("checking");
  const edgeBuild = signal<Build | null>(null);
  const backendBuild = signal<Build | null>(null);
  const latencyMs = signal<number | null>(null);
  /** Counts the answers that doubted the login. */
  const authFailures = signal(0);
  let skewMs = 0;

  function observe({ path }: Call, response: HttpResponse): void {
    const failure = answerFailure(response);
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
      // Whoever stops a request knows why; it says nothing of the network.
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
    /** The time by cloud-api's clock, which is the one that its timestamps are in. */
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
      // A small difference is the answer's own travel time.
      skewMs = Math.abs(skew) > 3000 ? skew : 0;
    },
  };
}

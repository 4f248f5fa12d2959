// Which routes a cloud-api has. Its versions differ, and some routes are only assumed, so a client asks by the
// first route of a feature and learns from each 404 `not_found` which to use instead, or that there is none.
import type { HttpResponse } from "./failures.ts";
import { fields, text } from "./json.ts";
import { hasEnded, turnStatus } from "./wire.ts";

/** `{}` is an id. */
export const ROUTES = {
  result: ["GET /v1/agent/chat/result/{}", "GET /v1/agent/turns/{}"],
  trace: ["GET /v1/agent/chat/trace/{}", "GET /v1/agent/traces/{}"],
  session: ["GET /v1/agent/sessions/{}", "GET /v1/agent/chat/inspect?sessionId={}"],
  pods: ["GET /v1/device-pods", "GET /v1/hwpod/specs"],
  sessions: ["GET /v1/agent/sessions"],
  rename: ["PATCH /v1/agent/sessions/{}"],
  messages: ["POST /v1/agent/sessions/{}/messages"],
  profiles: ["GET /v1/agent/provider-profiles"],
  keys: ["GET /v1/api-keys"],
  jobs: ["GET /v1/device-pods/{}/jobs"],
  version: ["GET /v1"],
};

export type Feature = keyof typeof ROUTES;

/** A `not_found` from these may be about the id, so they are never given up, and it is worded as this code. */
const UNKNOWN_ID: Partial<Record<Feature, string>> = {
  result: "trace_not_found",
  trace: "trace_not_found",
  session: "session_not_found",
};

const CHOICES = Object.entries(ROUTES).map(([feature, routes]) => ({
  pattern: new RegExp(`^${routes[0]?.replace("{}", "([^/?]+)")}$`),
  routes,
  unknownId: UNKNOWN_ID[feature as Feature],
}));

type RouteChoice = {
  /** The routes that are known to be missing. Pass them to the next call. */
  missing: string[];
  /** Null if there is no route left to try. */
  path: string | null;
  /** With no route left: it may be the id that cloud-api does not know. */
  unknownId?: string;
};

/** cloud-api itself says that it has no such route. The edge's refusals and a tunnel's 404 say nothing of that. */
export function isMissingRoute({ status, body }: HttpResponse): boolean {
  const { error, serviceId } = fields(body);
  const noRoute = status === 404 ? fields(error).code === "not_found" : status === 405 && error !== undefined;
  return noRoute && serviceId !== "hwlab-cloud-web";
}

/** Where to send a request next. `refused` has the paths that were missing for this very request. */
export function chooseRoute(
  known: readonly string[],
  method: string,
  path: string,
  refused: readonly string[],
): RouteChoice {
  const asked = `${method} ${path}`;
  for (const { pattern, routes, unknownId } of CHOICES) {
    const id = pattern.exec(asked);
    if (!id) continue;
    const pathOf = (route: string) => route.slice(method.length + 1).replace("{}", () => id[1] ?? "");
    // With no other route to show which it was, one id's `not_found` is held against that id alone.
    const nameOf = (route: string) => (unknownId ? route : `${method} ${pathOf(route)}`);
    const untried = routes.filter((route) => !refused.includes(pathOf(route)));
    const missing = new Set([...known, ...routes.filter((route) => !untried.includes(route)).map(nameOf)]);
    const next = untried.find((route) => !missing.has(nameOf(route))) ?? (unknownId && untried[0]);
    if (!next) return { missing: [...missing], path: null, unknownId };
    missing.delete(next);
    return { missing: [...missing], path: pathOf(next) };
  }
  return { missing: [...known], path: refused.length > 0 ? null : path };
}

/** July's recorded result ends before any reply, and its turn has one. So where to ask for the rest, if anywhere. */
export function restOfResult(path: string, body: unknown): string | null {
  const result = fields(body);
  const id = /^\/v1\/agent\/chat\/result\/([^/?]+)$/.exec(path)?.[1];
  const complete = ["accepted", "terminal", "finalResponse"].some((name) => name in result);
  return id && !complete && hasEnded(turnStatus(result.status)) ? `/v1/agent/turns/${id}` : null;
}

export function lacks(missing: readonly string[], feature: Feature): boolean {
  return ROUTES[feature].every((route) => missing.includes(route));
}

/**
 * The pods of either hardware list, in the shape of `/v1/device-pods`. A specification says what a pod is, not
 * how it is: one that read `ok` and `discovered` was counted as not available. So none is called ready.
 * Null if the answer is neither list.
 */
export function listedPods(body: unknown): readonly unknown[] | null {
  const { pods, specs } = fields(body);
  if (Array.isArray(pods)) return pods;
  if (!Array.isArray(specs)) return null;
  return specs.map((value) => {
    const entry = fields(value);
    const [metadata, blocker] = [fields(entry.metadata), fields(entry.blocker)];
    const device = fields(fields(entry.spec ?? fields(entry.document).spec).targetDevice);
    const name = text(entry.name) ?? text(metadata.name);
    return {
      podId: text(entry.hwpodId) ?? name,
      name,
      board: text(device.board) ?? text(metadata.board),
      status: entry.ok === false || text(blocker.code) ? "blocked" : "unknown",
      simulated: device.simulation === true || metadata.simulated === true,
      source: text(entry.source) ?? text(fields(entry.source).kind),
      blocker: text(blocker.code) && { code: blocker.code, message: text(blocker.summary) },
      operations: [],
    };
  });
}

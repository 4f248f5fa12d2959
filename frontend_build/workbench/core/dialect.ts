// Finds out which routes a cloud-api has. Its versions differ, and some routes are only assumed. So a client
// tries a feature's first route, and after a 404 `not_found` it tries the next, until none is left.
import type { HttpResponse } from "./failures.ts";
import { fields, text } from "./json.ts";
import { hasEnded, turnStatus } from "./wire.ts";

/** Each feature's routes, in the order in which they are tried. `{}` stands for an id. */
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

/**
 * For these features, `not_found` may mean an unknown id rather than a missing route. So their routes are
 * always tried again, and the error is reported with this code.
 */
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
  /** The error code to report if no route is left and the cause may be an unknown id. */
  unknownId?: string;
};

/**
 * True if cloud-api itself responded that it has no such route. A refusal by the edge or a tunnel's 404 does
 * not count.
 */
export function isMissingRoute({ status, body }: HttpResponse): boolean {
  const { error, serviceId } = fields(body);
  const noRoute = status === 404 ? fields(error).code === "not_found" : status === 405 && error !== undefined;
  return noRoute && serviceId !== "hwlab-cloud-web";
}

/**
 * Chooses the next path for a request. `refused` lists the paths that this request has already found missing.
 */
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
    // If no second route can show whether the route or the id was unknown, mark the route as missing for this
    // id only.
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

/**
 * In the July dialect, an ended turn's result may lack the reply, which `/v1/agent/turns/ID` has. Returns
 * that path if it is needed, else null.
 */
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
 * Converts either hardware list to the shape of `/v1/device-pods`. Returns null if the body is neither list.
 *
 * A specification describes a pod but not its state: a recorded one with `ok` and `discovered` was counted as
 * not available. So a pod from a specification is never reported as ready.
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

// Builds a turn's requests, and parses cloud-api's status values.
import { type Fields, fields, text } from "./json.ts";

export const TURN_ROUTE = "/v1/agent/chat";
export const STEER_ROUTE = "/v1/agent/chat/steer";

export type Request = { method: "POST"; path: string; body: Record<string, string | number | null> };

/** `steerId` lets cloud-api recognise a retry. */
export function steerRequest(traceId: string, message: string, steerId?: string | null): Request {
  return { method: "POST", path: STEER_ROUTE, body: { traceId, message, ...(steerId ? { steerId } : {}) } };
}

export function cancelRequest(traceId: string): Request {
  return { method: "POST", path: "/v1/agent/chat/cancel", body: { traceId } };
}

export function resultPath(traceId: string): string {
  return `/v1/agent/chat/result/${encodeURIComponent(traceId)}`;
}

export function tracePath(traceId: string): string {
  return `/v1/agent/chat/trace/${encodeURIComponent(traceId)}`;
}

export type TurnStatus = "missing" | "running" | "completed" | "failed" | "canceled";

const STATUSES = new Map<string | null, TurnStatus>([
  ["missing", "missing"],
  ["accepted", "running"],
  ["admitted", "running"],
  ["queued", "running"],
  ["pending", "running"],
  ["running", "running"],
  ["completed", "completed"],
  ["failed", "failed"],
  // The status of a failed turn's trace.
  ["result", "failed"],
  ["canceled", "canceled"],
  ["cancelled", "canceled"],
]);

export function turnStatus(value: unknown): TurnStatus | null {
  return STATUSES.get(text(value)) ?? null;
}

/**
 * A turn has ended only if its result has a known final status or `terminal: true`. An HTTP 200 or a terminal
 * event is not enough.
 */
export function resultStatus(result: Fields): TurnStatus | null {
  const stated = turnStatus(result.status);
  if (hasEnded(stated)) return stated;
  if (result.terminal !== true) return stated ?? (text(result.status) === null ? null : "running");
  const others = [fields(result.agentRun).terminalStatus, fields(result.finalResponse).status];
  return others.map(turnStatus).find(hasEnded) ?? "failed";
}

export function hasEnded(status: TurnStatus | null): boolean {
  return status === "completed" || status === "failed" || status === "canceled";
}

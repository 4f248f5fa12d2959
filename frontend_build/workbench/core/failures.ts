// Classifies every failure of a request or a turn. Each category has one suggested next action.
import { type Fields, fields, isFields, list, number, text } from "./json.ts";
import { redact } from "./redact.ts";

/**
 * The outcome of an HTTP request. `status` is 0 if no response arrived; `body` is null unless it was complete
 * JSON.
 */
export type HttpResponse = {
  status: number;
  body?: unknown;
  error?: "network" | "timeout";
  retryAfterMs?: number | null;
};

export type FailureAction =
  "choose-session" | "continue-on-reset" | "retry" | "reattach" | "sign-in" | "none";

const CATEGORIES = {
  "session-required": ["choose-session", "No agent session is selected. Create or choose one."],
  "session-failed": ["choose-session", "This agent session cannot go on. Create or choose another."],
  "session-blocked": ["continue-on-reset", "This agent session's storage is gone. Go on in the new session."],
  provider: ["retry", "The model provider failed."],
  backend: ["retry", "cloud-api failed."],
  canceled: ["retry", "The turn was canceled."],
  inactivity: ["reattach", "Nothing was heard of the turn for too long. It may still be running."],
  "request-timeout": ["retry", "The request got no answer in time. It may have arrived."],
  connection: ["retry", "The connection to the lab is lost."],
  unauthenticated: ["sign-in", "The login or API key is not valid."],
  forbidden: ["none", "This account may not do that."],
  "rate-limited": ["retry", "Too many requests. Wait a moment."],
  rejected: ["none", "The request was refused."],
  "invalid-input": ["none", "The message is empty."],
} as const satisfies Record<string, [FailureAction, string]>;

export type FailureCategory = keyof typeof CATEGORIES;

export type Failure = {
  category: FailureCategory;
  code: string;
  message: string;
  action: FailureAction;
  httpStatus: number | null;
  source: "client" | "edge" | "cloud-api";
  /** After an eviction: the session that cloud-api opened in its place. */
  resetSessionId?: string;
  /** For a request that is not valid: the first field at fault, where cloud-api names it. */
  invalid?: { field: string; problem: string; limit: number | null };
};

// Maps both cloud-api's error codes and AgentRun's failure kinds. They use the same words, with `_` and `-`
// respectively.
const BY_CODE = new Map<string, FailureCategory>([
  ["session_required", "session-required"],
  ["session_failed", "session-failed"],
  ["session_stale", "session-failed"],
  ["thread_resume_failed", "session-failed"],
  ["session_storage_evicted", "session-blocked"],
  ["session_store_evicted", "session-blocked"],
  ["provider_unavailable", "provider"],
  ["provider_stream_disconnected", "provider"],
  ["backend_failed", "backend"],
  ["turn_interrupted", "backend"],
  ["interrupted", "backend"],
]);

const BY_STATUS = new Map<number, FailureCategory>([
  [401, "unauthenticated"],
  [403, "forbidden"],
  [408, "request-timeout"],
  [429, "rate-limited"],
]);

export function categoryOf(code: string | null): FailureCategory | null {
  return BY_CODE.get(code?.replaceAll("-", "_") ?? "") ?? null;
}

export function failure(category: FailureCategory, code: string, details: Partial<Failure> = {}): Failure {
  const [action, message] = CATEGORIES[category];
  return { category, code, message, action, httpStatus: null, source: "client", ...details };
}

/** The server's error message with API keys redacted, if it sent one. */
export function serverMessage(message: unknown): Partial<Failure> {
  const given = text(message);
  return given === null ? {} : { message: redact(given) };
}

/**
 * Returns the failure that a response shows, or null for a success. A body that is not JSON is taken to come
 * from the tunnel, not from the edge or cloud-api.
 */
export function responseFailure(response: HttpResponse): Failure | null {
  const { status, body } = response;
  if (!status) {
    return response.error === "timeout"
      ? failure("request-timeout", "request_timeout")
      : failure("connection", "connection_lost");
  }
  if (status === 204 || (status >= 200 && status < 300 && isFields(body))) return null;
  if (!isFields(body)) return failure("connection", "connection_lost", { httpStatus: status });
  const error = fields(body.error);
  const code = text(error.code) ?? `http_${status}`;
  const category = categoryOf(code) ?? BY_STATUS.get(status) ?? (status >= 500 ? "backend" : "rejected");
  return failure(category, code, {
    httpStatus: status,
    source: body.serviceId === "hwlab-cloud-web" ? "edge" : "cloud-api",
    ...serverMessage(error.message ?? body.error ?? body.message),
    ...(category === "session-blocked" && resetTo(namedReset(error))),
    ...invalidField(error),
  });
}

function invalidField(error: Fields): Partial<Failure> {
  const first = fields(list(fields(error.details).fields)[0]);
  const [field, problem] = [text(first.field), text(first.problem)];
  return field && problem ? { invalid: { field, problem, limit: number(first.limit) } } : {};
}

export function namedReset(holder: Fields): string | null {
  return text(holder.nextSessionId) ?? text(fields(holder.details).nextSessionId);
}

/** The id that cloud-api gives the session it opens after an eviction. */
export function derivedReset(sessionId: string | null, traceId: string | null): string | null {
  if (sessionId === null || traceId === null) return null;
  const suffix = `-reset-${traceId.slice(0, 8)}`;
  return sessionId.endsWith(suffix) ? sessionId : sessionId + suffix;
}

export function resetTo(sessionId: string | null): Partial<Failure> {
  return sessionId === null ? { action: "choose-session" } : { resetSessionId: sessionId };
}

// Decides what a submit does: start a turn, steer the running one, or fail for lack of a usable session. It
// never creates a session.
import { derivedReset, type Failure, failure, namedReset, resetTo } from "./failures.ts";
import { type Fields, fields, isFields, number, text } from "./json.ts";
import { type Request, STEER_ROUTE, steerRequest, TURN_ROUTE, turnStatus } from "./wire.ts";

export type ComposerInput = {
  workspace?: unknown;
  /** Defaults to the workspace's selected session. */
  session?: unknown;
  /** By default, read from the session and the workspace. Null means that no turn is running. */
  activeTraceId?: string | null;
};

export type ComposerPolicy = {
  sessionRequired: boolean;
  sessionUsable: boolean;
  submitMode: "turn" | "steer";
  route: string;
  targetTraceId: string | null;
  blocker: "session_required" | "session_unusable" | null;
  /** The session was only canceled, so the user may choose to continue in it. */
  canRetry: boolean;
  sessionId: string | null;
  sessionStatus: string | null;
  conversationId: string | null;
  threadId: string | null;
  providerProfile: string | null;
};

export type SubmitInput = ComposerInput & {
  message: string;
  /** A new id. Every attempt at this message uses the same one, so that cloud-api runs the message once. */
  traceId: string;
  /** The user chose to continue in a canceled session. */
  retry?: boolean;
};

export type Submission =
  { ok: true; mode: "turn" | "steer"; traceId: string; request: Request } | { ok: false; failure: Failure };

const BUSY = new Set<unknown>(["running", "busy"]);
const CANCELED = new Set<unknown>(["canceled", "cancelled", "interrupted"]);
const EVICTED = new Set<unknown>(["evicted", "session_storage_evicted"]);
const UNUSABLE = new Set([...CANCELED, ...EVICTED, "failed", "stale", "expired", "blocked", "closed"]);

export function composerPolicy(input: ComposerInput): ComposerPolicy {
  const workspace = fields(input.workspace);
  const session = sessionOf(input);
  const sessionId = text(session.sessionId);
  const status = text(session.status);
  const usable =
    sessionId !== null && !UNUSABLE.has(status) && (session.usable !== false || BUSY.has(status));
  const active =
    input.activeTraceId === undefined ? usable && runningTrace(session, workspace) : input.activeTraceId;
  const target = sessionId === null ? null : text(active);
  const open = usable || target !== null;
  return {
    sessionRequired: sessionId === null,
    sessionUsable: open,
    submitMode: target === null ? "turn" : "steer",
    route: target === null ? TURN_ROUTE : STEER_ROUTE,
    targetTraceId: target,
    blocker: open ? null : sessionId === null ? "session_required" : "session_unusable",
    canRetry: !open && sessionId !== null && CANCELED.has(status),
    sessionId,
    sessionStatus: status,
    conversationId: text(session.conversationId),
    threadId: text(session.threadId),
    providerProfile: text(session.providerProfile),
  };
}

/** Builds the request for one message. It has the thread's id and no history, which the server keeps. */
export function submitRequest(input: SubmitInput): Submission {
  const policy = composerPolicy(input);
  const { message, traceId } = input;
  if (policy.blocker !== null && !(policy.canRetry && input.retry)) {
    return { ok: false, failure: blocked(policy, sessionOf(input)) };
  }
  if (text(message) === null) return { ok: false, failure: failure("invalid-input", "message_required") };
  if (policy.targetTraceId !== null) {
    const request = steerRequest(policy.targetTraceId, message, traceId);
    return { ok: true, mode: "steer", traceId: policy.targetTraceId, request };
  }
  const workspace = fields(input.workspace);
  const metadata = Object.entries({
    conversationId: policy.conversationId,
    providerProfile: policy.providerProfile,
    workspaceId: text(workspace.workspaceId),
    expectedWorkspaceRevision: number(workspace.revision),
  }).filter(([, value]) => value !== null);
  const { sessionId, threadId } = policy;
  const body = { message, traceId, sessionId, threadId, ...Object.fromEntries(metadata) };
  return { ok: true, mode: "turn", traceId, request: { method: "POST", path: TURN_ROUTE, body } };
}

function sessionOf(input: ComposerInput): Fields {
  return input.session === undefined ? selectedSession(fields(input.workspace)) : fields(input.session);
}

/** Extracts the selected session's fields from a workspace. */
export function selectedSession(workspace: Fields): Fields {
  const sessionId = text(workspace.selectedAgentSessionId);
  const conversation = fields(workspace.selectedConversation);
  const known = conversation.sessionId === sessionId ? conversation : {};
  // A conversation's status can be that of its last message, so prefer the session's own status. The
  // workspace's provider profile is only a default for new sessions, so it is left out.
  const status = isFields(known.session) ? known.session.status : fields(workspace.workspace).sessionStatus;
  return {
    sessionId,
    status: text(status) ?? known.status,
    conversationId: text(known.conversationId) ?? workspace.selectedConversationId,
    threadId: known.threadId,
    lastTraceId: known.lastTraceId,
  };
}

/**
 * Corrects an idle session with its last turn's result. No recording shows a workspace during or after a
 * turn, so a real one may report `idle` throughout. Only a status that is known to mean running marks a turn
 * as active, so that an unknown status cannot lock the session.
 */
export function sessionAfter(known: unknown, lastResult: unknown): Fields {
  const [session, result] = [fields(known), fields(lastResult)];
  const after = fields(result.session);
  if ((text(session.status) ?? "idle") !== "idle") return session;
  if (turnStatus(result.status) === "running") return { ...session, activeTraceId: result.traceId };
  const unusable = after.sessionId === session.sessionId && UNUSABLE.has(after.status);
  return unusable ? { ...session, status: after.status } : session;
}

function runningTrace(session: Fields, workspace: Fields): string | null {
  const selected = workspace.selectedAgentSessionId === session.sessionId;
  return (
    text(session.activeTraceId) ??
    (selected ? text(workspace.activeTraceId) : null) ??
    (BUSY.has(session.status) ? text(session.lastTraceId) : null)
  );
}

function blocked(policy: ComposerPolicy, session: Fields): Failure {
  if (policy.sessionRequired) return failure("session-required", "session_required");
  if (EVICTED.has(policy.sessionStatus)) {
    const reset = namedReset(session) ?? derivedReset(policy.sessionId, text(session.lastTraceId));
    return failure("session-blocked", "session_storage_evicted", resetTo(reset));
  }
  const message = `This agent session is ${policy.sessionStatus ?? "not usable"}. Create or choose another.`;
  return failure(
    "session-failed",
    policy.sessionStatus === "failed" ? "session_failed" : "session_unusable",
    { message },
  );
}

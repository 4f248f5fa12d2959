// What a submit does: start a turn, steer the running one, or ask for a session. It never makes one.
import { derivedReset, type Failure, failure, namedReset, resetTo } from "./failures.ts";
import { type Fields, fields, isFields, number, text } from "./json.ts";
import { type Request, STEER_ROUTE, steerRequest, TURN_ROUTE, turnStatus } from "./wire.ts";

export type ComposerInput = {
  workspace?: unknown;
  /** Left out, it is the workspace's selected session. */
  session?: unknown;
  /** Left out, it is read from the session and the workspace. Null says that no turn is running. */
  activeTraceId?: string | null;
};

export type ComposerPolicy = {
  sessionRequired: boolean;
  sessionUsable: boolean;
  submitMode: "turn" | "steer";
  route: string;
  targetTraceId: string | null;
  blocker: "session_required" | "session_unusable" | null;
  /** The session was only canceled, so the user may choose to ask again in it. */
  canRetry: boolean;
  sessionId: string | null;
  sessionStatus: string | null;
  conversationId: string | null;
  threadId: string | null;
  providerProfile: string | null;
};

export type SubmitInput = ComposerInput & {
  message: string;
  /** A new id, kept for every attempt at this message so that cloud-api takes it once. */
  traceId: string;
  /** The user chose to go on in a canceled session. */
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

/** The request for one message. It names the thread and carries no history: that lives on the server. */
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

/** What a workspace says of its selected session. */
export function selectedSession(workspace: Fields): Fields {
  const sessionId = text(workspace.selectedAgentSessionId);
  const conversation = fields(workspace.selectedConversation);
  const known = conversation.sessionId === sessionId ? conversation : {};
  // A conversation's status can be its last message's, so the session's own comes first. The workspace's
  // provider profile is only a default for new sessions, and is left out.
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
 * A session, corrected by its last turn's result. No workspace was recorded during or after a turn, so one may
 * say `idle` throughout. Only a status that is known to mean running counts: any other must not lock the session.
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

// Describes how a turn ended: whether a real provider ran it (live), on which run, and why it failed, if it
// did.
import { finalText } from "./events.ts";
import {
  categoryOf,
  derivedReset,
  type Failure,
  failure,
  namedReset,
  resetTo,
  serverMessage,
} from "./failures.ts";
import { type Fields, fields, text } from "./json.ts";
import { ERROR_PREFIX } from "./labels.ts";
import { redact } from "./redact.ts";
import { traceRows } from "./rows.ts";
import { hasEnded, resultStatus, type TurnStatus, turnStatus } from "./wire.ts";

export type NotLiveReason =
  | "not_completed"
  | "no_provider"
  | "infrastructure_provider"
  | "simulated"
  | "no_model"
  | "no_trace_id"
  | "no_conversation_id"
  | "no_provider_trace"
  | "no_reply";

export type Completion = { live: boolean; label: "DEV-LIVE" | "NOT-LIVE"; reasons: NotLiveReason[] };

export type Run = {
  kind: "reused" | "replaced" | "new" | "unknown";
  runId: string | null;
  commandId: string | null;
  jobName: string | null;
};

export type OutcomeInput = {
  result?: unknown;
  trace?: unknown;
  /** The result or trace of the previous turn. Without it, cloud-api's own reuse flags are trusted. */
  previous?: unknown;
};

export type Outcome = {
  status: TurnStatus;
  traceId: string | null;
  /** Only the July dialect's result includes the prompt. */
  prompt: string | null;
  reply: string | null;
  provider: string | null;
  model: string | null;
  sessionId: string | null;
  threadId: string | null;
  completion: Completion;
  run: Run;
  failure: Failure | null;
};

const INFRASTRUCTURE = /^agentrun(?![a-z])/i;
const SIMULATED =
  /^source(?![a-z])|(?<![a-z])(fixture|echo|mock|stub|fake|scripted|simulated)(s|ed|bed)?(?![a-z])/i;

export function turnOutcome(input: OutcomeInput): Outcome {
  const result = fields(input.result);
  const trace = fields(input.trace);
  const stated = [resultStatus(result), fields(result.agentRun).terminalStatus, trace.status].map(turnStatus);
  const status = stated.find(hasEnded) ?? stated.find((known) => known !== null) ?? "missing";
  const reply = finalText(trace) ?? finalText(result);
  const traceId = text(result.traceId) ?? text(trace.traceId);
  const sessionId = sessionIdOf(result) ?? sessionIdOf(trace);
  // In the earlier dialect, whose results have `accepted`, no recording shows what `message` means.
  const prompt = "accepted" in result ? null : text(result.message);
  return {
    status,
    traceId,
    prompt: prompt && redact(prompt),
    reply,
    provider: text(result.provider),
    model: text(result.model),
    sessionId,
    threadId: threadIdOf(result) ?? threadIdOf(trace),
    completion: completion(result, status, reply),
    run: run(result, trace, fields(input.previous)),
    failure: turnFailure(result, trace, status, derivedReset(sessionId, traceId)),
  };
}

/** The fields that an ended turn's trace lacks and its result has: how it ended, and the reply. */
export function fromResult(trace: unknown, result: unknown): Fields {
  const [stated, status] = [turnStatus(fields(trace).status), resultStatus(fields(result))];
  // A trace that still says `running` was fetched too early and lacks events too, so do not mark it as ended.
  if (!hasEnded(status) || (stated !== null && !hasEnded(stated))) return {};
  const reply = finalText(trace) === null && finalText(result) !== null;
  return {
    ...(stated === null && { status }),
    ...(reply && { finalResponse: fields(result).finalResponse }),
  };
}

function providerTrace(result: Fields): Fields {
  return fields(fields(result.agentRun).providerTrace ?? result.providerTrace);
}

function sessionIdOf(holder: Fields): string | null {
  // Never agentRun.sessionId, which is AgentRun's own.
  return text(holder.sessionId) ?? text(fields(holder.session).sessionId);
}

function threadIdOf(holder: Fields): string | null {
  return (
    text(fields(holder.session).threadId) ?? text(holder.threadId) ?? text(fields(holder.agentRun).threadId)
  );
}

function completion(result: Fields, status: TurnStatus, reply: string | null): Completion {
  const provider = text(result.provider);
  const evidence = providerTrace(result);
  const origins = [
    provider,
    result.model,
    result.backend,
    result.source,
    evidence.source,
    evidence.transport,
  ];
  const faults: [NotLiveReason, boolean][] = [
    ["not_completed", status !== "completed"],
    ["no_provider", provider === null],
    ["infrastructure_provider", INFRASTRUCTURE.test(provider?.trim() ?? "")],
    ["simulated", origins.some((origin) => SIMULATED.test(text(origin)?.trim() ?? ""))],
    ["no_model", text(result.model) === null],
    ["no_trace_id", text(result.traceId) === null],
    ["no_conversation_id", text(result.conversationId) === null],
    ["no_provider_trace", Object.keys(evidence).length === 0],
    ["no_reply", reply === null],
  ];
  const reasons = faults.filter(([, found]) => found).map(([reason]) => reason);
  return { live: reasons.length === 0, label: reasons.length === 0 ? "DEV-LIVE" : "NOT-LIVE", reasons };
}

function run(result: Fields, trace: Fields, previous: Fields): Run {
  const current = text(fields(result.agentRun).runId) === null ? trace : result;
  const { runId, commandId, jobName } = fields(current.agentRun);
  const kind = text(runId) === null ? "unknown" : (compareRuns(current, previous) ?? claimedReuse(current));
  return { kind, runId: text(runId), commandId: text(commandId), jobName: text(jobName) };
}

function compareRuns(current: Fields, previous: Fields): Run["kind"] | null {
  const now = fields(current.agentRun);
  const before = fields(previous.agentRun);
  const sameTurn = text(now.commandId) !== null && now.commandId === before.commandId;
  if (text(before.runId) === null || sameTurn) return null;
  const differ = (a: string | null, b: string | null) => a !== null && b !== null && a !== b;
  if (differ(sessionIdOf(current), sessionIdOf(previous))) return "new";
  if (now.runId === before.runId && !differ(text(now.jobName), text(before.jobName))) return "reused";
  return differ(threadIdOf(current), threadIdOf(previous)) ? "new" : "replaced";
}

function claimedReuse(current: Fields): Run["kind"] {
  const claims = { ...fields(current.sessionReuse), ...fields(current.agentRun) };
  // `reused` may refer to the session, so prefer `runnerReused` where it is present.
  if ((claims.runnerReused ?? claims.reused) === true) return "reused";
  if (claims.threadReused === true || claims.persistentResume === true) return "replaced";
  return claims.runnerReused === false || claims.reused === false ? "new" : "unknown";
}

function turnFailure(
  result: Fields,
  trace: Fields,
  status: TurnStatus,
  reset: string | null,
): Failure | null {
  const source = "cloud-api";
  if (status === "canceled") return failure("canceled", "canceled", { source });
  if (status !== "failed") return null;
  const error = fields(result.error);
  const evidence = providerTrace(result);
  const kind = text(evidence.failureKind) ?? text(error.failureKind) ?? text(result.failureKind);
  const code = text(error.code);
  const message = text(error.message) ?? text(evidence.failureMessage);
  const unnamed = kind === null && code === null;
  const logged = message === null || unnamed ? lastError(trace) : null;
  const details = serverMessage(message ?? logged?.message);
  const categories = [kind, code, unnamed ? (logged?.code ?? null) : null].map(categoryOf);
  if (categories.includes("session-blocked")) {
    const next = resetTo(namedReset(error) ?? reset);
    return failure("session-blocked", "session_storage_evicted", { source, ...details, ...next });
  }
  const session = fields(result.session);
  const sessionUnusable =
    session.status === "failed" || fields(session.lifecycle).requiresNewSession === true;
  const category =
    categories.find((known) => known !== null) ?? (kind?.startsWith("provider") ? "provider" : "backend");
  return failure(category, code ?? kind ?? logged?.code ?? "turn_failed", {
    source,
    ...details,
    ...(sessionUnusable && { action: "choose-session" }),
  });
}

/**
 * Takes the code from the last error event, and the message from the terminal event if there is one: the
 * error event's message may be only "AgentRun error".
 */
function lastError(trace: Fields): { code: string | null; message: string | undefined } {
  const { rows } = traceRows(trace);
  const error = rows.findLast(({ label }) => label.startsWith(ERROR_PREFIX));
  const end = rows.findLast(({ label }) => label === "agentrun:terminal:failed");
  const code = error ? (error.errorCode ?? error.label.slice(ERROR_PREFIX.length)) : null;
  return { code, message: end?.body ?? error?.body };
}

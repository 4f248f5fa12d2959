/**
 * Parsers for every response that the workbench reads, except a turn's result and trace. Most of these shapes
 * are assumed (docs/cloud-api.md says which). To fit a real cloud-api, correct the parsers here and the
 * routes in cloud.ts.
 */

import { selectedSession } from "../core/composer.ts";
import { type Fields, fields, instant, list, number, text } from "../core/json.ts";

export type Actor = NonNullable<ReturnType<typeof readActor>>;
export type LoginInfo = ReturnType<typeof readLogin>;
export type Workspace = ReturnType<typeof readWorkspace>;
export type Conversation = ReturnType<typeof conversationOf>;
export type Session = ReturnType<typeof readSession>;
export type Message = ReturnType<typeof readMessage>;
export type Profile = ReturnType<typeof readProfiles>["profiles"][number];
export type ApiKey = ReturnType<typeof readKey>;
export type Pod = ReturnType<typeof readPod>;
export type Operation = ReturnType<typeof readOperation>;
export type Job = ReturnType<typeof readJob>;
export type User = ReturnType<typeof readUsers>[number];
export type Build = ReturnType<typeof readBuild>;

const textOrEmpty = (value: unknown): string => text(value) ?? "";
const strings = (value: unknown): string[] => list(value).flatMap((item) => text(item) ?? []);
/** The object under `name`, or the body itself where cloud-api uses no envelope. */
export const unwrap = (body: unknown, name: string): unknown => fields(body)[name] ?? body;

function readActor(value: unknown) {
  const actor = fields(value);
  const id = text(actor.id) ?? number(actor.id)?.toString();
  if (!id) return null;
  const username = text(actor.username) ?? id;
  return { id, username, name: text(actor.displayName) ?? username, role: text(actor.role) ?? "user" };
}

export function readLogin(body: unknown) {
  const login = fields(body);
  const oidc = fields(login.oidc);
  return {
    actor: login.authenticated === false ? null : readActor(login.actor),
    expiresAt: instant(login.expiresAt),
    capabilities: strings(login.capabilities),
    // The real service always has an identity provider, so only an explicit `false` turns OIDC off.
    oidc: oidc.enabled !== false,
  };
}

export function readSignOut(body: unknown) {
  const url = textOrEmpty(fields(body).endSessionUrl);
  // The page navigates to this URL, so only http and https are allowed (not `javascript:`, for example).
  return { endSessionUrl: /^https?:\/\//i.test(url) ? url : null };
}

export function readBuild(body: unknown) {
  const build = fields(body);
  return {
    version: textOrEmpty(build.version),
    environment: textOrEmpty(build.environment),
    builtIn: build.builtIn === true,
    time: instant(build.time),
  };
}

export function readWorkspace(body: unknown) {
  const outer = fields(body);
  // The body is a workspace or an envelope around one. Both have a field named "workspace", so use the id and
  // revision to tell them apart.
  const raw = fields(text(outer.workspaceId) && "revision" in outer ? outer : outer.workspace);
  const conversationId = text(raw.selectedConversationId);
  const messages = list(fields(raw.selectedConversation).messages)
    .map(readStored)
    .filter((message) => (message.conversationId ?? conversationId) === conversationId);
  // Messages that browsers saved. They can belong to any conversation.
  const copies = list(fields(raw.workspace).messages).map((value, index) =>
    readMessage(value, -1 - index, "other-client"),
  );
  const session = { ...selectedSession(raw), activeTraceId: raw.activeTraceId };
  const sessionId = text(raw.selectedAgentSessionId);
  return {
    // The fields that go into a turn's request. The other fields describe the account's selected session,
    // which may differ from the session that this tab shows.
    raw: { workspaceId: raw.workspaceId, revision: raw.revision },
    id: textOrEmpty(raw.workspaceId),
    ownerId: text(raw.ownerUserId),
    revision: number(raw.revision) ?? 0,
    sessionId,
    copies,
    conversation: sessionId === null ? null : conversationOf(sessionId, session, messages, copies),
  };
}

export function readConversation(body: unknown, sessionId: string, copies: readonly Message[] = []) {
  const { session, conversation } = fields(body);
  const messages = list(fields(conversation).messages).map(readStored);
  return conversationOf(sessionId, { sessionId, ...fields(session) }, messages, copies);
}

/** Merges into `first`, by time, the messages of `second` that it lacks. Each list keeps its own order. */
export function interleave(first: readonly Message[], second: readonly Message[]): Message[] {
  const known = new Set(first.map(({ id }) => id));
  const merged: Message[] = [];
  let next = 0;
  for (const message of second.filter(({ id }) => !known.has(id))) {
    const time = message.createdAt ?? Number.POSITIVE_INFINITY;
    for (let one = first[next]; one && (one.createdAt ?? 0) <= time; one = first[++next]) merged.push(one);
    merged.push(message);
  }
  return [...merged, ...first.slice(next)];
}

/**
 * Builds one session's conversation. After an eviction the conversation continues in a new session, so the
 * messages of later sessions are left out.
 */
function conversationOf(
  sessionId: string,
  session: Fields,
  stored: readonly Message[],
  copies: readonly Message[],
) {
  const all = interleave(
    stored,
    copies.filter(
      (one) => one.sessionId === sessionId || (one.conversationId ?? "") === text(session.conversationId),
    ),
  );
  const sessions = [...new Set(all.map((message) => message.sessionId))].filter((id) => id !== null);
  const later = sessions.includes(sessionId) ? sessions.slice(sessions.indexOf(sessionId) + 1) : [];
  return { sessionId, session, messages: all.filter((message) => !later.includes(message.sessionId ?? "")) };
}

export function readSession(value: unknown) {
  const raw = fields(value);
  return {
    raw,
    id: textOrEmpty(raw.sessionId),
    title: text(raw.title) ?? text(raw.firstUserMessagePreview),
    firstMessage: text(raw.firstUserMessagePreview),
    status: text(raw.status) ?? "idle",
    profile: text(raw.providerProfile),
    nextSessionId: text(raw.nextSessionId),
    updatedAt: instant(raw.updatedAt) ?? instant(raw.createdAt),
  };
}

function readProblem(value: unknown) {
  const problem = typeof value === "string" ? { code: value } : fields(value);
  const [code, message] = [textOrEmpty(problem.code), textOrEmpty(fields(problem).message)];
  return code || message ? { code, message } : null;
}

export const WRITERS = ["cloud-api", "other-client", "workbench"] as const;
type Writer = (typeof WRITERS)[number];

const readStored = (value: unknown, index: number) => readMessage(value, index, "cloud-api");

/** The id prefix of a message that the workbench saved because cloud-api had not written it. */
export const COPY_PREFIX = "msg_copy_";

export function readMessage(value: unknown, index: number, writer: Writer) {
  const message = fields(value);
  const id = text(message.id) ?? `message-${index}`;
  return {
    id,
    /**
     * Who stored the message. If two writers stored the same one, the writer that is first in WRITERS wins.
     */
    writer: id.startsWith(COPY_PREFIX) ? "workbench" : writer,
    fromUser: message.role === "user",
    kind: text(message.kind),
    title: textOrEmpty(message.title),
    text: textOrEmpty(message.text),
    status: textOrEmpty(message.status),
    traceId: text(message.traceId),
    conversationId: text(message.conversationId),
    sessionId: text(message.sessionId),
    createdAt: instant(message.createdAt),
    error: readProblem(message.error),
  };
}

export function readProfiles(body: unknown) {
  const profiles = list(fields(body).profiles).map((value) => {
    const profile = fields(value);
    const id = textOrEmpty(profile.id);
    return {
      id,
      label: text(profile.label) ?? id,
      model: textOrEmpty(profile.model),
      live: profile.live !== false,
    };
  });
  return { profiles, preferred: text(fields(body).defaultProfile) };
}

export function readKey(value: unknown) {
  const key = fields(value);
  const secret = text(key.secret);
  return {
    id: textOrEmpty(key.id),
    name: textOrEmpty(key.name),
    prefix: (text(key.prefix) ?? secret ?? "").slice(0, 12),
    secret,
    isDefault: key.isDefault === true,
    revoked: key.status === "revoked",
    createdAt: instant(key.createdAt),
  };
}

function isSimulated(value: unknown): boolean {
  const { simulated, source } = fields(value);
  return simulated === true || /simulat|fixture|fallback|mock|stub/i.test(JSON.stringify(source ?? ""));
}

function readOperation(value: unknown) {
  const operation = fields(value);
  const id = textOrEmpty(operation.id);
  return {
    id,
    label: text(operation.label) ?? id,
    // If `writes` is absent, assume that the operation writes, so that the user is asked to confirm it.
    writes: operation.writes !== false,
    allowed: operation.allowed !== false,
    params: list(operation.params).map((item) => {
      const param = fields(item);
      const name = textOrEmpty(param.name);
      const label = text(param.label) ?? name;
      return { name, label, required: param.required === true, initial: textOrEmpty(param.default) };
    }),
  };
}

export function readPod(value: unknown, envelope: unknown) {
  const pod = fields(value);
  const freshness = fields(pod.freshness);
  const id = text(pod.podId) ?? textOrEmpty(pod.id);
  return {
    id,
    name: text(pod.name) ?? id,
    board: textOrEmpty(pod.board),
    status: text(pod.status) ?? "unknown",
    simulated: isSimulated(pod) || isSimulated(envelope),
    /** Only the pod's specification is known, not its state. */
    specOnly: fields(envelope).pods === undefined,
    fresh: freshness.state === "fresh",
    observedAt: instant(freshness.observedAt),
    blocker: readProblem(pod.blocker),
    operations: list(pod.operations).map(readOperation),
  };
}

export function readJob(value: unknown) {
  const job = fields(value);
  const status = text(job.status) ?? "running";
  return {
    id: textOrEmpty(job.jobId),
    podId: textOrEmpty(job.podId),
    operation: textOrEmpty(job.operation),
    params: Object.entries(fields(job.params)).map(([name, value]) => ({
      name,
      value: typeof value === "string" ? value : JSON.stringify(value),
    })),
    dryRun: job.dryRun === true,
    simulated: isSimulated(job),
    status,
    running: ["running", "queued", "pending", "accepted"].includes(status),
    progress: number(job.progress) ?? 0,
    output: textOrEmpty(job.output),
    error: readProblem(job.error),
    createdAt: instant(job.createdAt),
  };
}

export function readUsers(body: unknown) {
  return list(fields(body).users).flatMap((value) => {
    const actor = readActor(value);
    const { sessionCount, runningTurnCount, signInMethod, issuer } = fields(value);
    const counts = { sessions: number(sessionCount) ?? 0, running: number(runningTurnCount) ?? 0 };
    return actor ? { ...actor, ...counts, signInMethod: text(signInMethod), issuer: text(issuer) } : [];
  });
}

export function readRoutes(body: unknown) {
  return list(fields(body).routes).map((value) => {
    const route = fields(value);
    return {
      id: textOrEmpty(route.id),
      methods: strings(route.methods),
      path: textOrEmpty(route.path),
      access: textOrEmpty(route.access),
      roles: strings(route.roles),
      description: textOrEmpty(route.description),
    };
  });
}

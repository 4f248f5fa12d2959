/**
 * The routes that the workbench calls. Each returns a value or a failure. The core builds the requests of a
 * turn.
 */

import { failure } from "../core/failures.ts";
import {
  cancelRequest,
  type Failure,
  type HttpResponse,
  listedPods,
  responseFailure,
  resultPath,
  turnOutcome,
} from "../core/index.ts";
import { fields, list, text } from "../core/json.ts";
import type { Call } from "./http.ts";
import * as shapes from "./shapes.ts";

export type Result<T> = Readonly<{ ok: true; value: T } | { ok: false; failure: Failure }>;
export type Cloud = ReturnType<typeof createCloud>;
export type JobRequest = Readonly<{ operation: string; dryRun: boolean; params: Record<string, string> }>;
export type StartedJob = Readonly<{ job: shapes.Job; duplicate: boolean }>;

const CLIENT = { updatedByClient: "hwlab-cloud-web" };
const SESSIONS = "/v1/agent/sessions";
const WORKSPACE = "/v1/workbench/workspace";
const encode = encodeURIComponent;
const nothing = () => null;

export function createCloud(send: (call: Call) => Promise<HttpResponse>) {
  async function call<T>(request: Call, read: (body: unknown) => T): Promise<Result<T>> {
    const response = await send(request);
    const problem = response.status === 204 ? null : responseFailure(response);
    return problem ? { ok: false, failure: problem } : { ok: true, value: read(response.body) };
  }
  const get = <T>(path: string, read: (body: unknown) => T) => call({ method: "GET", path }, read);
  const post = <T>(path: string, body: object, read: (body: unknown) => T) =>
    call({ method: "POST", path, body }, read);
  const key = (body: unknown) => shapes.readKey(shapes.unwrap(body, "key"));
  const job = (body: unknown): StartedJob => ({
    job: shapes.readJob(shapes.unwrap(body, "job")),
    duplicate: fields(body).duplicate === true,
  });
  const sessionIdOf = (body: unknown) => text(fields(shapes.unwrap(body, "session")).sessionId);
  const jobs = (podId: string) => `/v1/device-pods/${encode(podId)}/jobs`;

  return {
    edgeBuild: () => get("/health/live", shapes.readBuild),
    routes: () => get("/help", shapes.readRoutes),
    backendBuild: () => get("/v1", shapes.readBuild),

    login: () => get("/auth/session", shapes.readLogin),
    signIn: (username: string, password: string) => post("/auth/login", { username, password }, nothing),
    signOut: () => call({ method: "POST", path: "/auth/logout" }, shapes.readSignOut),
    users: () => get("/v1/admin/users", shapes.readUsers),

    workspace: () => get(WORKSPACE, shapes.readWorkspace),
    select: (selectedAgentSessionId: string, expectedRevision: number) =>
      call(
        { method: "PATCH", path: WORKSPACE, body: { selectedAgentSessionId, expectedRevision, ...CLIENT } },
        nothing,
      ),
    sessions: () => get(SESSIONS, (body) => list(fields(body).sessions).map(shapes.readSession)),
    conversation: (sessionId: string, copies: readonly shapes.Message[]) =>
      get(`${SESSIONS}/${encode(sessionId)}`, (body) => shapes.readConversation(body, sessionId, copies)),
    profiles: () => get("/v1/agent/provider-profiles", shapes.readProfiles),
    createSession: (sessionId: string, providerProfile: string | null) =>
      post(SESSIONS, { sessionId, ...(providerProfile && { providerProfile }), ...CLIENT }, sessionIdOf),
    renameSession: (sessionId: string, title: string) =>
      call({ method: "PATCH", path: `${SESSIONS}/${encode(sessionId)}`, body: { title } }, nothing),

    /** Returns the trace id from cloud-api's response. */
    submit: (request: Call) => call(request, (body) => text(fields(body).traceId)),
    cancel: (traceId: string) => call(cancelRequest(traceId), nothing),
    result: (traceId: string) => get(resultPath(traceId), (result) => turnOutcome({ result })),
    saveMessage: (sessionId: string, message: object) =>
      post(`${SESSIONS}/${encode(sessionId)}/messages`, message, nothing),

    keys: () => get("/v1/api-keys", (body) => list(fields(body).keys).map(shapes.readKey)),
    createKey: (requestId: string, name: string) => post("/v1/api-keys", { requestId, name }, key),
    revokeKey: (id: string) => post(`/v1/api-keys/${encode(id)}/revoke`, {}, key),
    regenerateKey: (id: string) => post(`/v1/api-keys/${encode(id)}/regenerate`, {}, key),

    async pods(): Promise<Result<shapes.Pod[]>> {
      const read = await get("/v1/device-pods", (body) =>
        listedPods(body)?.map((pod) => shapes.readPod(pod, body)),
      );
      if (!read.ok) return read;
      return read.value
        ? { ok: true, value: read.value }
        : { ok: false, failure: failure("backend", "invalid_response") };
    },
    jobs: (podId: string) => get(jobs(podId), (body) => list(fields(body).jobs).map(shapes.readJob)),
    startJob: (podId: string, jobId: string, request: JobRequest) =>
      post(jobs(podId), { jobId, ...request }, job),
  };
}

export const PASSWORD_ROUTE = "/auth/login";

/** With `reauthenticate`, the identity provider must ask for credentials even if it still has a login. */
export function oidcLoginUrl(returnTo: string, reauthenticate = false): string {
  return `/auth/oidc/login?returnTo=${encode(returnTo)}${reauthenticate ? "&prompt=login" : ""}`;
}

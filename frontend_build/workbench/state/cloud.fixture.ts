/** An in-memory cloud-api for tests, following docs/cloud-api.md. It records everything that really ran. */

import type { Call } from "../api/http.ts";
import type { HttpResponse } from "../core/index.ts";

const ok = (body: object, status = 200): HttpResponse => ({ status, body: structuredClone(body) });
export const refusal = (status: number, code: string): HttpResponse => ({
  status,
  body: { error: { code } },
});

/** The routes that the recorded versions of cloud-api (the June and July dialects) lack. */
const SPARSE = "GET /v1/agent/sessions|PATCH /v1/agent/sessions";
const MISSING = {
  june: new RegExp(`${SPARSE}|GET /v1/agent/traces`),
  july: new RegExp(`${SPARSE}|/messages$|GET /v1/agent/chat/trace`),
};

export function fakeCloud(now: () => number, dialect?: string) {
  const cloud = {
    actor: "usr_a" as string | null,
    selected: "ses_1" as string | null,
    revision: 1,
    turnMs: 60_000,
    jobMs: 3000,
    sessions: ["ses_1", "ses_2", "ses_3"].map((sessionId) => ({ sessionId, title: null, failed: false })),
    writesMessages: !dialect,
    /** Whether a session reports the trace ids of its last and its running turn. */
    namesTurns: true,
    messages: [],
    /** Messages that clients saved, in a dialect that keeps them in `workspace.workspace.messages`. */
    copies: [],
    turns: [],
    jobs: [],
    keys: [],
    serve,
    running,

    select(sessionId: string | null): void {
      cloud.selected = sessionId;
      cloud.revision++;
    },

    end(traceId: string, status = "completed"): void {
      const turn = cloud.turns.find((one) => one.traceId === traceId);
      turn.status = turn.reply.status = status;
      if (status === "completed") turn.reply.text = `did ${turn.text}`;
      cloud.revision++;
    },

    /** The prompts and steers that ran, as [session, text]. */
    ran: () =>
      cloud.messages.filter(({ role }) => role === "user").map(({ sessionId, text }) => [sessionId, text]),
  };
  let serial = 0;

  function running(sessionId: string | null) {
    return cloud.turns.find((turn) => turn.sessionId === sessionId && turn.status === "running");
  }

  function sessionView({ sessionId, title, failed }) {
    const last = cloud.turns.findLast((turn) => turn.sessionId === sessionId);
    if (!cloud.namesTurns) return { sessionId, status: "idle" };
    const status = failed ? "failed" : last && last.status !== "completed" ? last.status : "idle";
    return {
      sessionId,
      title,
      status,
      lastTraceId: last?.traceId,
      activeTraceId: running(sessionId)?.traceId,
    };
  }

  function detail(id: string | null) {
    const found = cloud.sessions.find(({ sessionId }) => sessionId === id);
    const session = found && sessionView(found);
    const messages = cloud.messages.filter(({ sessionId }) => sessionId === id && cloud.writesMessages);
    return session && { session, conversation: { ...session, messages } };
  }

  function say(message: object) {
    cloud.messages.push(message);
    cloud.revision++;
    return message;
  }

  function startTurn({ traceId, sessionId, message: text }): HttpResponse {
    const earlier = cloud.turns.find((turn) => turn.traceId === traceId);
    if (earlier) return earlier.text === text ? ok({ duplicate: true }, 202) : refusal(409, "id_conflict");
    if (detail(sessionId)?.session.status === "failed") return refusal(409, "session_failed");
    if (running(sessionId)) return refusal(409, "turn_in_progress");
    say({ id: `msg_${serial++}`, role: "user", kind: "turn", sessionId, traceId, text });
    const reply = say({ id: `msg_${serial++}`, role: "agent", sessionId, traceId, status: "running" });
    cloud.turns.push({ traceId, sessionId, text, reply, status: "running", endsAt: now() + cloud.turnMs });
    return ok({ traceId }, 202);
  }

  function steerOrCancel({ traceId, steerId, message: text }): HttpResponse {
    const turn = cloud.turns.find((one) => one.traceId === traceId);
    const earlier = cloud.messages.find(({ id }) => id === steerId);
    if (!turn) return refusal(404, "trace_not_found");
    if (earlier) return earlier.text === text ? ok({ duplicate: true }, 202) : refusal(409, "id_conflict");
    if (turn.status !== "running") return refusal(409, "turn_not_running");
    if (text === undefined) cloud.end(traceId, "canceled");
    else say({ id: steerId, role: "user", sessionId: turn.sessionId, traceId, text });
    return ok({});
  }

  function readTurn(_: unknown, traceId: string): HttpResponse {
    const turn = cloud.turns.find((one) => one.traceId === traceId);
    if (!turn) return refusal(404, "trace_not_found");
    const { status, reply, text } = turn;
    const body = { traceId, status, events: [], finalResponse: reply.text && { text: reply.text } };
    if (dialect === "july")
      return ok({ ...body, message: text, ...(status === "running" && { status: "admitted" }) });
    return ok({ ...body, accepted: true }, status === "running" ? 202 : 200);
  }

  const jobView = (job) => ({ ...job, status: now() < job.endsAt ? "running" : "succeeded" });
  const isBusy = () => cloud.jobs.some((job) => now() < job.endsAt);
  const keyView = ({ secret, ...key }) => ({ ...key, prefix: secret.slice(0, 12) });
  const newSecret = () => `hwl_live_${(serial++).toString(36).padStart(3, "0")}secret`;

  const routes: Record<string, (body, id: string) => HttpResponse> = {
    "GET /(health/live|v1|auth/session)": () => ok({ actor: cloud.actor && { id: cloud.actor } }),
    "GET /v1/workbench/workspace"() {
      const { actor: ownerUserId, revision, selected } = cloud;
      const shown = {
        selectedConversation: detail(selected)?.conversation,
        activeTraceId: detail(selected)?.session.activeTraceId,
        workspace: { messages: cloud.copies },
      };
      return ok({ workspace: { ownerUserId, revision, selectedAgentSessionId: selected, ...shown } });
    },
    "PATCH /v1/workbench/workspace"({ expectedRevision, selectedAgentSessionId }) {
      if (expectedRevision !== cloud.revision) return refusal(409, "workspace_revision_conflict");
      if (!detail(selectedAgentSessionId)) return refusal(404, "session_not_found");
      cloud.select(selectedAgentSessionId);
      return ok({});
    },
    "GET /v1/agent/sessions": () => ok({ sessions: cloud.sessions.map(sessionView) }),
    "POST /v1/agent/sessions"({ sessionId }) {
      if (!detail(sessionId)) {
        cloud.sessions.push({ sessionId, title: null, failed: false });
        cloud.select(sessionId);
      }
      return ok({ session: { sessionId } }, 201);
    },
    "GET /v1/agent/sessions/(\\w+)": (_, id) =>
      detail(id) ? ok(detail(id)) : refusal(404, "session_not_found"),
    "GET /v1/agent/chat/inspect\\?sessionId=(\\w+)": (_, id) => ok({ session: detail(id)?.session }),
    "PATCH /v1/agent/sessions/(\\w+)": ({ title }, id) =>
      ok(
        Object.assign(
          cloud.sessions.find(({ sessionId }) => sessionId === id),
          { title },
        ),
      ),
    "POST /v1/agent/sessions/(\\w+)/messages"(message, sessionId) {
      const saved = dialect ? cloud.copies : cloud.messages;
      if (!saved.some(({ id }) => id === message.id)) saved.push({ ...message, sessionId });
      cloud.revision++;
      return ok({});
    },
    "POST /v1/agent/chat": startTurn,
    "POST /v1/agent/chat/(?:steer|cancel)": steerOrCancel,
    "GET /v1/agent/(?:chat/result|chat/trace|traces)/(\\w+)": readTurn,
    "GET /v1/device-pods": () => ok({ pods: [{ podId: "pod_1", status: isBusy() ? "busy" : "ready" }] }),
    "GET /v1/device-pods/pod_1/jobs": () => ok({ jobs: cloud.jobs.map(jobView).reverse() }),
    "POST /v1/device-pods/pod_1/jobs"(order) {
      const earlier = cloud.jobs.find(({ jobId }) => jobId === order.jobId);
      if (!earlier && isBusy()) return refusal(409, "device_pod_busy");
      if (!earlier) cloud.jobs.push({ ...order, endsAt: now() + cloud.jobMs });
      return ok({ job: jobView(earlier ?? cloud.jobs.at(-1)), duplicate: !!earlier }, 202);
    },
    "GET /v1/api-keys": () => ok({ keys: cloud.keys.map(keyView) }),
    "POST /v1/api-keys"({ name, requestId }) {
      const earlier = requestId && cloud.keys.find((key) => key.requestId === requestId);
      if (earlier) return ok({ key: keyView(earlier) }, 201);
      const key = { id: `key_${serial++}`, name, requestId, secret: newSecret(), status: "active" };
      cloud.keys.push(key);
      return ok({ key }, 201);
    },
    "POST /v1/api-keys/(\\w+)/revoke": (_, id) =>
      ok({
        key: keyView(
          Object.assign(
            cloud.keys.find((key) => key.id === id),
            { status: "revoked" },
          ),
        ),
      }),
    "POST /v1/api-keys/(\\w+)/regenerate"(_, id) {
      const key = cloud.keys.find((one) => one.id === id);
      return key.status === "revoked"
        ? refusal(409, "key_revoked")
        : ok({ key: Object.assign(key, { secret: newSecret() }) });
    },
  };
  const table = Object.entries(routes).map(
    ([pattern, route]) => [new RegExp(`^${pattern}$`), route] as const,
  );

  function serve({ method, path, body }: Call): HttpResponse {
    for (const turn of cloud.turns)
      if (turn.status === "running" && now() >= turn.endsAt) cloud.end(turn.traceId);
    if (path.startsWith("/v1") && !cloud.actor) return refusal(401, "unauthenticated");
    if (MISSING[dialect]?.test(`${method} ${path}`)) return refusal(404, "not_found");
    for (const [pattern, route] of table) {
      const match = pattern.exec(`${method} ${path}`);
      if (match) return route(body, match[1]);
    }
    return refusal(404, "not_found");
  }

  return cloud;
}

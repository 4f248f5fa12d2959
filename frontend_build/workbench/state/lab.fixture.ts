/** A browser and a cloud-api in memory, on a clock that the test moves. */

import { signal } from "@preact/signals";
import type { Call } from "../api/http.ts";
import type { Answer } from "../core/index.ts";
import type { Platform } from "./platform.ts";

type Body = Record<string, unknown>;

export function fakeLab() {
  const stored = new Map<string, string>();
  const timers = new Set<{ at: number; run(): void }>();
  const lab = {
    time: 1_800_000_000_000,
    actor: "usr_a" as string | null,
    selected: "ses_1",
    revision: 1,
    activeTraceId: null as string | null,
    messages: [] as Body[],
    calls: [] as Call[],
    hidden: signal(false),
    stored,
    /** Runs in place of a request. It may call `serve`, to have the request arrive all the same. */
    intercept: (_call: Call, serve: () => Answer): Answer | Promise<Answer> => serve(),
    posts: (path: string) => lab.calls.filter((call) => call.method !== "GET" && call.path.endsWith(path)),

    async pass(ms: number): Promise<void> {
      const end = lab.time + ms;
      for (;;) {
        await new Promise(setImmediate);
        const due = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at)[0];
        lab.time = Math.max(lab.time, due?.at ?? end);
        if (!due) return;
        timers.delete(due);
        due.run();
      }
    },
  };

  const refusal = (status: number, code: string): Answer => ({ status, body: { error: { code } } });

  function write({ method, path, body }: Call): Answer {
    const sent = body as Body;
    if (method === "PATCH") {
      if (sent.expectedRevision !== lab.revision) return refusal(409, "workspace_revision_conflict");
      lab.selected = String(sent.selectedAgentSessionId);
    } else if (path.endsWith("/messages")) {
      lab.messages.push({ ...sent, kind: "client-failure" });
    } else if (path === "/v1/agent/chat" && !lab.messages.some(({ id }) => id === sent.traceId)) {
      lab.messages.push({ id: sent.traceId, role: "user", traceId: sent.traceId, text: sent.message });
    }
    lab.revision++;
    return { status: 202, body: {} };
  }

  function serve(call: Call): Answer {
    const { actor, selected, revision, activeTraceId, messages } = lab;
    if (call.path.startsWith("/v1") && !actor) return refusal(401, "unauthenticated");
    if (call.method !== "GET") return write(call);
    const workspace = {
      ownerUserId: actor,
      revision,
      activeTraceId,
      selectedAgentSessionId: selected,
      selectedConversation: { messages },
    };
    const sessions = ["ses_1", "ses_2", "ses_3"].map((sessionId) => ({ sessionId, status: "idle" }));
    const body = { actor: actor && { id: actor }, workspace, sessions, status: "completed" };
    return { status: 200, body: structuredClone(body) };
  }

  const platform: Platform = {
    hidden: lab.hidden,
    now: () => lab.time,
    uptime: () => lab.time,
    lull: async () => {},
    setTimer(run, ms) {
      const timer = { at: lab.time + ms, run };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    send(call) {
      lab.calls.push(call);
      let abort = () => {};
      const answer = new Promise<Answer>((resolve) => {
        abort = () => resolve({ status: 0, error: "timeout" });
        void Promise.resolve(lab.intercept(call, () => serve(call))).then(resolve);
      });
      return { answer, abort };
    },
    store: {
      get: (key) => stored.get(key) ?? null,
      set: (key, value) => (value === null ? stored.delete(key) : stored.set(key, value)),
      keys: () => [...stored.keys()],
      watch: () => () => {},
    },
  };

  return Object.assign(lab, { platform });
}

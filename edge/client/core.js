// Built by `python -m frontend_build build` from workbench/core. Do not edit.
"use strict";
(() => {
  // workbench/core/json.ts
  var NO_FIELDS = Object.freeze({});
  function isFields(value) {
    return typeof value === "object" && value !== null && !Array.isArray(value);
  }
  function fields(value) {
    return isFields(value) ? value : NO_FIELDS;
  }
  function list(value) {
    return Array.isArray(value) ? value : [];
  }
  function text(value) {
    return typeof value === "string" && value.trim() !== "" ? value : null;
  }
  function number(value) {
    return typeof value === "number" && Number.isFinite(value) ? value : null;
  }
  function sameJson(a, b, depth = 32) {
    if (a === b) return true;
    if (depth === 0) return false;
    if (Array.isArray(a))
      return Array.isArray(b) && a.length === b.length && a.every((item, at) => sameJson(item, b[at], depth - 1));
    if (!isFields(a) || !isFields(b)) return false;
    const [keys, others] = [Object.keys(a), Object.keys(b)];
    return keys.length === others.length && keys.every((key, at) => key === others[at] && sameJson(a[key], b[key], depth - 1));
  }
  function instant(value) {
    const iso = typeof value === "string" && ISO_TIME.exec(value);
    return iso ? number(Date.parse(iso[1] ? iso[0] : `${iso[0]}Z`)) : null;
  }
  var ISO_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(Z|[+-]\d\d:\d\d)?$/;

  // workbench/core/escapes.ts
  var ESCAPE = "\x1B";
  var BELL = "\x07";
  var SEQUENCE = new RegExp(
    String.raw`${ESCAPE}(?:\[[0-?]*[ -/]*[@-~]?|\][^${BELL}${ESCAPE}\n]*${BELL}?|[ -/]*[0-~]?)`,
    "g"
  );
  var withoutCodes = (text2) => text2.replace(SEQUENCE, "");

  // workbench/core/redact.ts
  var KEY = /(hwl_live_[\w-]{3})[\w-]+/g;
  function redact(value) {
    const plain = withoutCodes(value);
    const cut = plain.includes("hwl_live_") ? plain.replace(KEY, "$1\u2026") : plain;
    if (cut !== plain) return cut;
    return plain === value ? value : value.replace(KEY, "$1\u2026");
  }

  // workbench/core/failures.ts
  var CATEGORIES = {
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
    "invalid-input": ["none", "The message is empty."]
  };
  var BY_CODE = /* @__PURE__ */ new Map([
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
    ["interrupted", "backend"]
  ]);
  var BY_STATUS = /* @__PURE__ */ new Map([
    [401, "unauthenticated"],
    [403, "forbidden"],
    [408, "request-timeout"],
    [429, "rate-limited"]
  ]);
  function categoryOf(code) {
    return BY_CODE.get(code?.replaceAll("-", "_") ?? "") ?? null;
  }
  function failure(category, code, details = {}) {
    const [action, message] = CATEGORIES[category];
    return { category, code, message, action, httpStatus: null, source: "client", ...details };
  }
  function serverMessage(message) {
    const given = text(message);
    return given === null ? {} : { message: redact(given) };
  }
  function responseFailure(response) {
    const { status, body } = response;
    if (!status) {
      return response.error === "timeout" ? failure("request-timeout", "request_timeout") : failure("connection", "connection_lost");
    }
    if (status === 204 || status >= 200 && status < 300 && isFields(body)) return null;
    if (!isFields(body)) return failure("connection", "connection_lost", { httpStatus: status });
    const error = fields(body.error);
    const code = text(error.code) ?? `http_${status}`;
    const category = categoryOf(code) ?? BY_STATUS.get(status) ?? (status >= 500 ? "backend" : "rejected");
    return failure(category, code, {
      httpStatus: status,
      source: body.serviceId === "hwlab-cloud-web" ? "edge" : "cloud-api",
      ...serverMessage(error.message ?? body.error ?? body.message),
      ...category === "session-blocked" && resetTo(namedReset(error)),
      ...invalidField(error)
    });
  }
  function invalidField(error) {
    const first = fields(list(fields(error.details).fields)[0]);
    const [field, problem] = [text(first.field), text(first.problem)];
    return field && problem ? { invalid: { field, problem, limit: number(first.limit) } } : {};
  }
  function namedReset(holder) {
    return text(holder.nextSessionId) ?? text(fields(holder.details).nextSessionId);
  }
  function derivedReset(sessionId, traceId) {
    if (sessionId === null || traceId === null) return null;
    const suffix = `-reset-${traceId.slice(0, 8)}`;
    return sessionId.endsWith(suffix) ? sessionId : sessionId + suffix;
  }
  function resetTo(sessionId) {
    return sessionId === null ? { action: "choose-session" } : { resetSessionId: sessionId };
  }

  // workbench/core/wire.ts
  var TURN_ROUTE = "/v1/agent/chat";
  var STEER_ROUTE = "/v1/agent/chat/steer";
  function steerRequest(traceId, message, steerId) {
    return { method: "POST", path: STEER_ROUTE, body: { traceId, message, ...steerId ? { steerId } : {} } };
  }
  function cancelRequest(traceId) {
    return { method: "POST", path: "/v1/agent/chat/cancel", body: { traceId } };
  }
  function resultPath(traceId) {
    return `/v1/agent/chat/result/${encodeURIComponent(traceId)}`;
  }
  function tracePath(traceId) {
    return `/v1/agent/chat/trace/${encodeURIComponent(traceId)}`;
  }
  var STATUSES = /* @__PURE__ */ new Map([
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
    ["cancelled", "canceled"]
  ]);
  function turnStatus(value) {
    return STATUSES.get(text(value)) ?? null;
  }
  function resultStatus(result) {
    const stated = turnStatus(result.status);
    if (hasEnded(stated)) return stated;
    if (result.terminal !== true) return stated ?? (text(result.status) === null ? null : "running");
    const others = [fields(result.agentRun).terminalStatus, fields(result.finalResponse).status];
    return others.map(turnStatus).find(hasEnded) ?? "failed";
  }
  function hasEnded(status) {
    return status === "completed" || status === "failed" || status === "canceled";
  }

  // workbench/core/composer.ts
  var BUSY = /* @__PURE__ */ new Set(["running", "busy"]);
  var CANCELED = /* @__PURE__ */ new Set(["canceled", "cancelled", "interrupted"]);
  var EVICTED = /* @__PURE__ */ new Set(["evicted", "session_storage_evicted"]);
  var UNUSABLE = /* @__PURE__ */ new Set([...CANCELED, ...EVICTED, "failed", "stale", "expired", "blocked", "closed"]);
  function composerPolicy(input) {
    const workspace = fields(input.workspace);
    const session = sessionOf(input);
    const sessionId = text(session.sessionId);
    const status = text(session.status);
    const usable = sessionId !== null && !UNUSABLE.has(status) && (session.usable !== false || BUSY.has(status));
    const active = input.activeTraceId === void 0 ? usable && runningTrace(session, workspace) : input.activeTraceId;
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
      providerProfile: text(session.providerProfile)
    };
  }
  function submitRequest(input) {
    const policy = composerPolicy(input);
    const { message, traceId } = input;
    if (policy.blocker !== null && !(policy.canRetry && input.retry)) {
      return { ok: false, failure: blocked(policy, sessionOf(input)) };
    }
    if (text(message) === null) return { ok: false, failure: failure("invalid-input", "message_required") };
    if (policy.targetTraceId !== null) {
      const request2 = steerRequest(policy.targetTraceId, message, traceId);
      return { ok: true, mode: "steer", traceId: policy.targetTraceId, request: request2 };
    }
    const workspace = fields(input.workspace);
    const metadata = Object.entries({
      conversationId: policy.conversationId,
      providerProfile: policy.providerProfile,
      workspaceId: text(workspace.workspaceId),
      expectedWorkspaceRevision: number(workspace.revision)
    }).filter(([, value]) => value !== null);
    const { sessionId, threadId } = policy;
    const body = { message, traceId, sessionId, threadId, ...Object.fromEntries(metadata) };
    return { ok: true, mode: "turn", traceId, request: { method: "POST", path: TURN_ROUTE, body } };
  }
  function sessionOf(input) {
    return input.session === void 0 ? selectedSession(fields(input.workspace)) : fields(input.session);
  }
  function selectedSession(workspace) {
    const sessionId = text(workspace.selectedAgentSessionId);
    const conversation = fields(workspace.selectedConversation);
    const known = conversation.sessionId === sessionId ? conversation : {};
    const status = isFields(known.session) ? known.session.status : fields(workspace.workspace).sessionStatus;
    return {
      sessionId,
      status: text(status) ?? known.status,
      conversationId: text(known.conversationId) ?? workspace.selectedConversationId,
      threadId: known.threadId,
      lastTraceId: known.lastTraceId
    };
  }
  function sessionAfter(known, lastResult) {
    const [session, result] = [fields(known), fields(lastResult)];
    const after2 = fields(result.session);
    if ((text(session.status) ?? "idle") !== "idle") return session;
    if (turnStatus(result.status) === "running") return { ...session, activeTraceId: result.traceId };
    const unusable = after2.sessionId === session.sessionId && UNUSABLE.has(after2.status);
    return unusable ? { ...session, status: after2.status } : session;
  }
  function runningTrace(session, workspace) {
    const selected = workspace.selectedAgentSessionId === session.sessionId;
    return text(session.activeTraceId) ?? (selected ? text(workspace.activeTraceId) : null) ?? (BUSY.has(session.status) ? text(session.lastTraceId) : null);
  }
  function blocked(policy, session) {
    if (policy.sessionRequired) return failure("session-required", "session_required");
    if (EVICTED.has(policy.sessionStatus)) {
      const reset = namedReset(session) ?? derivedReset(policy.sessionId, text(session.lastTraceId));
      return failure("session-blocked", "session_storage_evicted", resetTo(reset));
    }
    const message = `This agent session is ${policy.sessionStatus ?? "not usable"}. Create or choose another.`;
    return failure(
      "session-failed",
      policy.sessionStatus === "failed" ? "session_failed" : "session_unusable",
      { message }
    );
  }

  // workbench/core/dialect.ts
  var ROUTES = {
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
    version: ["GET /v1"]
  };
  var UNKNOWN_ID = {
    result: "trace_not_found",
    trace: "trace_not_found",
    session: "session_not_found"
  };
  var CHOICES = Object.entries(ROUTES).map(([feature, routes]) => ({
    pattern: new RegExp(`^${routes[0]?.replace("{}", "([^/?]+)")}$`),
    routes,
    unknownId: UNKNOWN_ID[feature]
  }));
  function isMissingRoute({ status, body }) {
    const { error, serviceId } = fields(body);
    const noRoute = status === 404 ? fields(error).code === "not_found" : status === 405 && error !== void 0;
    return noRoute && serviceId !== "hwlab-cloud-web";
  }
  function chooseRoute(known, method, path, refused) {
    const asked = `${method} ${path}`;
    for (const { pattern, routes, unknownId } of CHOICES) {
      const id = pattern.exec(asked);
      if (!id) continue;
      const pathOf = (route) => route.slice(method.length + 1).replace("{}", () => id[1] ?? "");
      const nameOf = (route) => unknownId ? route : `${method} ${pathOf(route)}`;
      const untried = routes.filter((route) => !refused.includes(pathOf(route)));
      const missing = /* @__PURE__ */ new Set([...known, ...routes.filter((route) => !untried.includes(route)).map(nameOf)]);
      const next2 = untried.find((route) => !missing.has(nameOf(route))) ?? (unknownId && untried[0]);
      if (!next2) return { missing: [...missing], path: null, unknownId };
      missing.delete(next2);
      return { missing: [...missing], path: pathOf(next2) };
    }
    return { missing: [...known], path: refused.length > 0 ? null : path };
  }
  function restOfResult(path, body) {
    const result = fields(body);
    const id = /^\/v1\/agent\/chat\/result\/([^/?]+)$/.exec(path)?.[1];
    const complete = ["accepted", "terminal", "finalResponse"].some((name) => name in result);
    return id && !complete && hasEnded(turnStatus(result.status)) ? `/v1/agent/turns/${id}` : null;
  }
  function listedPods(body) {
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
        operations: []
      };
    });
  }

  // workbench/core/labels.ts
  var ECHOED_PHASES = [
    "run-created",
    "command-created",
    "runner-job-created",
    "initialize:completed",
    "remoteControl/status/changed",
    "thread/start:completed",
    "thread/started",
    "thread/status/changed",
    "turn/start:completed",
    "turn/started",
    "turn/completed",
    "codex-app-server-closed",
    "codex-app-server-notifications-suppressed",
    "session-updated",
    "command-terminal",
    "backend-turn-finished"
  ];
  var RESULT_PREFIX = "agentrun:result:";
  var RESULT_COMPLETED = "agentrun:result:completed";
  var ERROR_PREFIX = "agentrun:error:";
  var TERMINAL_COMPLETED = "agentrun:terminal:completed";
  var BY_LABEL = new Map([
    ["agentrun:request:accepted", "request"],
    ["agentrun:user:message", "prompt"],
    ["agentrun:backend:codex-app-server-starting", "setup"],
    ["agentrun:assistant:message", "assistant"],
    ["agentrun:output:stdout", "output"],
    [TERMINAL_COMPLETED, "echo"],
    [RESULT_COMPLETED, "echo"],
    ...ECHOED_PHASES.map((phase) => [`agentrun:backend:${phase}`, "echo"])
  ]);
  var BY_PATTERN = [
    [/^agentrun:(cancel|terminal|result|error):cancell?ed$/, "canceled"],
    [/^agentrun:error:|:failed$/, "error"],
    [/^agentrun:steer:/, "steer"],
    [/token[-_/]?(usage|count)|rate[-_]?limits?(?![a-z])/i, "usage"]
  ];
  function roleFinder() {
    const known = /* @__PURE__ */ new Map();
    return (type, label) => {
      let entry = known.get(label);
      if (entry === void 0 || entry.type !== type) {
        entry = { type, role: roleOf(type, label) };
        known.set(label, entry);
      }
      return entry.role;
    };
  }
  function roleOf(type, label) {
    const known = BY_LABEL.get(label);
    if (known) return known;
    if (type === "tool_call" || /^(item\/commandExecution|agentrun:tool):/.test(label)) return "tool";
    if (type === "assistant") return "assistant";
    const matched = BY_PATTERN.find(([pattern]) => pattern.test(label))?.[1];
    if (type === "error" && matched !== "canceled") return "error";
    return matched ?? "event";
  }
  function isRunLevel(label) {
    return /^agentrun:(run:|runner-job:|backend:run-)/.test(label);
  }

  // workbench/core/events.ts
  var KEPT_EVENTS = 6e3;
  function eventReader() {
    const roleOf2 = roleFinder();
    let slots = [];
    return (trace) => {
      slots = matchSlots(slots, list(trace.events));
      const seen = /* @__PURE__ */ new Set();
      const events = [];
      for (const slot of slots) {
        if (seen.has(slot.key)) continue;
        seen.add(slot.key);
        slot.event ??= readEvent(slot.raw, slot.seq, roleOf2);
        const { event } = slot;
        ({ role: event.role, noise: event.noise, message: event.message } = event.asRead);
        events.push(event);
      }
      return arrange(trace, events, slots.length);
    };
  }
  function matchSlots(before, raws) {
    let next2 = 0;
    let seq = 0;
    return raws.map((item) => {
      let slot = before[next2];
      const raw = fields(item);
      seq = number(raw.seq) ?? seq + 1;
      while (slot && slot.seq < seq) slot = before[++next2];
      if (slot?.seq !== seq || !sameJson(slot.raw, raw))
        return { raw, seq, key: identity(raw, seq), event: null };
      next2 += 1;
      slot.raw = raw;
      return slot;
    });
  }
  function arrange(trace, events, total) {
    const [first] = events;
    const startDropped = first !== void 0 && first.seq > 1 && !["request", "prompt"].includes(first.role);
    const uncounted = Math.max(0, (number(trace.eventCount) ?? 0) - total);
    const dropped = startDropped ? uncounted || (total >= KEPT_EVENTS ? first.seq - 1 : 0) : 0;
    const ordered = inRunOrder(events, startDropped);
    markOtherCommands(ordered, text(fields(trace.agentRun).commandId), startDropped);
    return { events: ordered, total, repeats: total - events.length, dropped };
  }
  function inRunOrder(events, startDropped) {
    const runs = /* @__PURE__ */ new Map();
    const cutAt = startDropped ? events.find((event) => event.sourceSeq !== null)?.sourceSeq : null;
    let furthest = { run: 0, at: (cutAt ?? Number.NEGATIVE_INFINITY) - 0.5 };
    const placed = events.map((event) => {
      if (startDropped && event.role === "request") return { event, run: -1, at: 0 };
      if (event.sourceSeq === null) return { event, run: furthest.run, at: furthest.at };
      const run2 = runs.get(event.runId) ?? runs.size;
      if (run2 === runs.size) runs.set(event.runId, run2);
      const place2 = { event, run: run2, at: event.sourceSeq };
      if ((run2 - furthest.run || place2.at - furthest.at) > 0) furthest = place2;
      return place2;
    });
    return placed.sort((a, b) => a.run - b.run || a.at - b.at || 0).map(({ event }) => event);
  }
  function identity(raw, seq) {
    if (typeof raw.sourceSeq === "number") return `${raw.sourceSeq} ${text(raw.runId)}`;
    const label = text(raw.label);
    if (label?.startsWith(RESULT_PREFIX)) return `${label} ${text(raw.commandId)}`;
    const when = text(raw.createdAt) ?? seq;
    return JSON.stringify([when, label, text(raw.commandId), text(raw.itemId), text(raw.message)]);
  }
  function readEvent(raw, seq, roleOf2) {
    const named = text(raw.label) ?? text(raw.type);
    const label = named ?? "unknown";
    const message = redact(text(raw.message) ?? "");
    const role = roleOf2(raw.type, label);
    let noise = null;
    if (role === "echo" || role === "output" || role === "usage") noise = role;
    else if ((role === "assistant" || role === "prompt") && message === "") noise = "echo";
    else if (named === null && message === "") noise = "malformed";
    return {
      raw,
      seq,
      sourceSeq: number(raw.sourceSeq),
      runId: raw.runId,
      commandId: text(raw.commandId),
      label,
      role,
      at: instant(raw.createdAt),
      message,
      noise,
      asRead: { role, noise, message },
      step: null
    };
  }
  function markOtherCommands(events, declared, startDropped) {
    const own = ownCommands(events, declared);
    const isOwn = ({ commandId }) => own.size === 0 || commandId === null || own.has(commandId);
    const prompts = events.filter(({ role }) => role === "prompt");
    const ownPrompt = prompts.findIndex(isOwn);
    for (const later of ownPrompt < 0 ? [] : prompts.slice(ownPrompt + 1)) later.role = "steer";
    if (own.size === 0) return;
    for (const event of events) {
      if (event.role === "steer" && event.commandId) own.add(event.commandId);
    }
    if (startDropped && !events.some((event) => event.role === "request")) adoptLaterCommands(events, own);
    for (const event of events) {
      if (event.commandId && !own.has(event.commandId) && !isRunLevel(event.label))
        event.noise = "other-command";
    }
  }
  function ownCommands(events, declared) {
    const own = /* @__PURE__ */ new Set();
    let finished = null;
    for (const { role, label, commandId } of events) {
      if (role === "request") own.clear();
      else if (commandId && label === "agentrun:command:created") own.add(commandId);
      else if (commandId && label.startsWith(RESULT_PREFIX)) finished = commandId;
    }
    const known = declared ?? (own.size === 0 ? finished : null);
    return known ? own.add(known) : own;
  }
  function adoptLaterCommands(events, own) {
    const began = /* @__PURE__ */ new Map();
    for (const { commandId, sourceSeq } of events) {
      if (commandId && sourceSeq !== null)
        began.set(commandId, Math.min(sourceSeq, began.get(commandId) ?? sourceSeq));
    }
    let ours = Number.POSITIVE_INFINITY;
    for (const commandId of own) ours = Math.min(ours, began.get(commandId) ?? ours);
    for (const [commandId, sourceSeq] of began) if (sourceSeq > ours) own.add(commandId);
  }
  function finalText(holder) {
    const final = fields(holder).finalResponse;
    const reply = text(isFields(final) ? final.text : final);
    return reply === null ? null : redact(reply);
  }

  // workbench/core/cumulative.ts
  var HEAD_CHARS = 48;
  var CLIPPED_CHARS = 80;
  var DISTINCTIVE_CHARS = 24;
  var ELLIPSIS = /(\.\.\.|…)$/;
  function hideCumulative(events, reply, capped) {
    const messages = events.filter((event) => event.role === "assistant" && event.noise === null);
    const parts = [];
    const strippedReply = stripWhitespace(reply ?? "");
    const opening = head(messages[0]?.message ?? "");
    for (const event of messages) {
      const part = toPart(event, event.message);
      const start = head(event.message);
      const alike = start.startsWith(opening) || opening.startsWith(start);
      const lost = capped && !alike ? beforeKept(part, parts) : 0;
      const rest = lost > 0 ? toPart(event, after(part.source, lost)) : part;
      const known = alike || lost > 0 ? restated(rest, parts, strippedReply) : null;
      if (known === null) {
        parts.push(part);
      } else {
        event.noise = "cumulative";
        if (known < stripped(rest).length) keepEnding(rest, known, parts, strippedReply);
      }
    }
  }
  function beforeKept(message, parts) {
    const kept = parts.slice(0, 2).map(stripped).join("");
    return parts.length > 1 && kept.length >= DISTINCTIVE_CHARS ? Math.max(0, stripped(message).indexOf(kept)) : 0;
  }
  function previews(message, reply) {
    const [short, whole] = [stripWhitespace(message), stripWhitespace(reply)];
    const stem = short.replace(ELLIPSIS, "");
    return short === whole || stem !== short && stem.length >= DISTINCTIVE_CHARS && whole.startsWith(stem);
  }
  function restated(message, parts, reply) {
    const whole = stripped(message);
    let count = 0;
    let offset = 0;
    for (const part of parts) {
      const next3 = stripped(part);
      if (next3 === "" || !whole.startsWith(next3, offset)) break;
      count += 1;
      offset += next3.length;
      if (part.clipped) return count === parts.length ? offset : whole.length;
    }
    const rest = whole.slice(offset);
    const next2 = parts[count];
    if (next2 === void 0) return count > 1 || count === 1 && reply.startsWith(rest) ? offset : null;
    if (count === 0 || count === 1 && rest === "") {
      return message.clipped && stripped(next2).startsWith(rest) ? whole.length : null;
    }
    return stripped(next2).startsWith(rest) || count > 1 && offset >= DISTINCTIVE_CHARS ? whole.length : null;
  }
  function keepEnding(message, known, parts, reply) {
    const last = parts.at(-1);
    const ending = toPart(message.event, after(message.source, known));
    if (last === void 0 || reply.startsWith(stripped(ending))) return;
    const { event } = last;
    event.message = last.clipped ? event.message.replace(ELLIPSIS, "") + ending.source : `${event.message}

${ending.source.trimStart()}`;
    last.clipped = false;
    parts.push({ ...ending, event });
  }
  function toPart(event, source) {
    const ellipsis = source.endsWith("...") || source.endsWith("\u2026");
    const clipped = event.raw.outputTruncated === true || ellipsis && source.length >= CLIPPED_CHARS;
    return { event, source, clipped };
  }
  function stripped(part) {
    part.stripped ??= part.clipped ? stripWhitespace(part.source).replace(ELLIPSIS, "") : stripWhitespace(part.source);
    return part.stripped;
  }
  function stripWhitespace(value) {
    return value.replaceAll(" ", "").replaceAll("\n", "").replaceAll("\r", "").replaceAll("	", "");
  }
  function head(value) {
    return stripWhitespace(value.slice(0, HEAD_CHARS));
  }
  function after(value, count) {
    let left = count;
    for (const word of value.matchAll(/[^ \n\r\t]+/g)) {
      if (word[0].length >= left) return value.slice(word.index + left);
      left -= word[0].length;
    }
    return "";
  }

  // workbench/core/reuse.ts
  function reuser() {
    const built = /* @__PURE__ */ new WeakMap();
    return (owner, inputs, build) => {
      const last = built.get(owner);
      if (last?.inputs.every((input, index) => input === inputs[index])) return last.value;
      const value = build();
      built.set(owner, { inputs, value });
      return value;
    };
  }

  // workbench/core/tools.ts
  var END_STATUSES = /* @__PURE__ */ new Set(["completed", "failed", "declined", "canceled", "cancelled"]);
  function pairCalls(events) {
    const latest = /* @__PURE__ */ new Map();
    const calls = [];
    for (const event of events) {
      if (event.role !== "tool" || event.noise !== null) continue;
      event.step ??= stepOf(event);
      const { id, ended } = event.step;
      const call2 = latest.get(id);
      if (call2 && !call2.ended) {
        call2.last = event;
        call2.ended = ended;
      } else {
        const fresh = { id, first: event, last: event, ended };
        latest.set(id, fresh);
        calls.push(fresh);
      }
    }
    return new Map(calls.map((call2) => [call2.last, call2]));
  }
  function stepOf({ raw, seq, label }) {
    const ended = END_STATUSES.has(raw.status) || /:(completed|failed)$/.test(label) || number(raw.exitCode) !== null;
    return { id: text(raw.itemId) ?? String(seq), ended };
  }
  function describeCall(call2, startedMs, turnEnded) {
    const { first, last } = call2;
    const name = text(last.raw.toolName) ?? /^(?:item\/|agentrun:tool:)([^:/]+)/.exec(last.label)?.[1] ?? last.label;
    const exitCode = number(last.raw.exitCode);
    const measured = first !== last && first.at !== null && last.at !== null ? Math.max(0, last.at - first.at) : null;
    let state = turnEnded ? "interrupted" : "running";
    if (call2.ended) state = succeeded(last, exitCode) ? "ok" : "failed";
    return {
      name,
      state,
      command: redact(unwrapShell(text(last.raw.command) ?? text(first.raw.command) ?? "")),
      output: outputOf(last, name),
      exitCode,
      // Runners report 0 when they did not time the call.
      durationMs: call2.ended ? number(last.raw.durationMs) || (measured ?? number(last.raw.durationMs)) : null,
      startedMs
    };
  }
  function succeeded({ raw, label }, exitCode) {
    const refused = raw.status !== "completed" && END_STATUSES.has(raw.status);
    return !exitCode && !refused && !label.endsWith(":failed");
  }
  function outputOf({ raw, message }, name) {
    const stdout = text(raw.stdoutSummary) ?? text(raw.outputSummary) ?? message;
    const filler = stdout.startsWith(name) && /^ (inProgress|started|completed|failed)(:|$)/.test(stdout.slice(name.length));
    const stderr = text(raw.stderrSummary);
    const output = filler || message === stdout && message === raw.command ? "" : stdout;
    return redact(stderr && output ? `${output}
${stderr}` : stderr ?? output);
  }
  function toolBody({ command, output, exitCode }) {
    const lines = command ? [command] : [];
    if (output) lines.push("stdout:", output);
    if (exitCode !== null) lines.push(`exitCode=${exitCode}`);
    return lines.join("\n");
  }
  var SHELL = /^(?:(?:\/usr)?\/bin\/)?(?:ba|z|da)?sh -l?c /;
  var WORD_PIECE = /'([^']*)'?|"([^"\\]*(?:\\.[^"\\]*)*)"?|\\(.)|([^\s'"\\]+)/sy;
  function unwrapShell(command) {
    const wrapper = SHELL.exec(command);
    if (!wrapper) return command;
    const word = command.slice(wrapper[0].length).trim();
    let script = "";
    WORD_PIECE.lastIndex = 0;
    while (WORD_PIECE.lastIndex < word.length) {
      const piece = WORD_PIECE.exec(word);
      if (!piece) return command;
      script += piece[1] ?? piece[2]?.replace(/\\([$`"\\])/g, "$1") ?? piece[3] ?? piece[4];
    }
    return script;
  }

  // workbench/core/rows.ts
  function traceRows(raw, options) {
    return traceReader()(raw, options);
  }
  function traceReader() {
    const readEvents = eventReader();
    const reuse = reuser();
    return (raw, options) => toRows(fields(raw), readEvents(fields(raw)), options?.noise ?? false, reuse);
  }
  function toRows(trace, read, withNoise, reuse) {
    const { events, total, repeats, dropped } = read;
    const own = events.filter((event) => event.noise !== "other-command");
    const start = instant(trace.startedAt) ?? instant(trace.createdAt) ?? own.find((e) => e.at !== null)?.at ?? null;
    const status = statusOf(trace, own);
    const reply = finalText(trace);
    hideCumulative(events, reply, dropped > 0);
    const calls = pairCalls(events);
    const shown = [];
    let hidden = 0;
    for (const event of events) {
      const { role, noise, message } = event;
      const call2 = role === "tool" ? calls.get(event) : void 0;
      if (noise !== null) hidden += 1;
      if (noise !== null ? !withNoise : role === "tool" && !call2) continue;
      const ending = (call2 ? !call2.ended : event.raw.terminal === true) ? status : "running";
      const build = () => call2 ? toolRow(call2, start, hasEnded(ending)) : noise ? noiseRow(event, noise, start) : eventRow(event, start, ending);
      shown.push(reuse(event, [role, noise, message, call2?.first, start, ending], build));
    }
    const rows = withUniqueIds(shown, reuse);
    if (status === "completed" || reply !== null)
      conclude(rows, closingEvent(trace, own), start, reply, status);
    const end = own.reduce((latest, event) => Math.max(latest, event.at ?? 0), 0);
    return {
      traceId: text(trace.traceId),
      status,
      startedAt: start === null ? null : new Date(start).toISOString(),
      elapsedMs: since(start, instant(trace.finishedAt) ?? end),
      rows,
      reply,
      sourceEventCount: total,
      noiseEventCount: hidden + repeats,
      repeatCount: repeats,
      warnings: warnings(events, dropped)
    };
  }
  function statusOf(trace, events) {
    const stated = turnStatus(trace.status);
    if (stated !== null && hasEnded(stated) && trace.status !== "result") return stated;
    const result = events.findLast((event) => event.label.startsWith(RESULT_PREFIX));
    const announced = turnStatus(result?.label.slice(RESULT_PREFIX.length));
    if (announced !== null && hasEnded(announced)) return announced;
    return stated ?? (finalText(trace) !== null ? "completed" : events.length > 0 ? "running" : "missing");
  }
  function baseRow(event, start) {
    const time = event.at === null ? null : new Date(event.at).toISOString();
    return {
      rowId: `event:${event.seq}`,
      seq: event.seq,
      sourceSeq: event.sourceSeq,
      tone: "warn",
      header: "",
      bodyFormat: null,
      kind: "event",
      label: event.label,
      time,
      elapsedMs: since(start, event.at)
    };
  }
  function eventRow(event, start, status) {
    const row = baseRow(event, start);
    const { role, raw, seq } = event;
    if (role === "request") return titled(row, "\u8BF7\u6C42\u63A5\u53D7", { kind: role, rowId: `trace-request:${seq}` });
    if (role === "setup")
      return titled(row, "\u4F1A\u8BDD\u5C31\u7EEA", { kind: role, rowId: `trace-setup:${seq}`, tone: "source" });
    if (event.message) row.body = event.message;
    if (raw.outputTruncated === true) row.truncated = true;
    if (role === "assistant")
      return titled(row, "\u52A9\u624B\u6D88\u606F", { kind: role, tone: "ok", bodyFormat: "markdown" });
    if (role === "prompt") return titled(row, "\u7528\u6237\u6D88\u606F", { kind: role, tone: "source", bodyFormat: "text" });
    const failed = role === "error" || role === "canceled" || raw.status === "failed";
    if (failed) {
      row.kind = role === "canceled" ? role : "error";
      row.tone = "blocked";
      const errorCode = text(raw.errorCode);
      if (errorCode) row.errorCode = errorCode;
      const last = (status === "failed" || status === "canceled") && !event.label.startsWith(ERROR_PREFIX);
      if (last && raw.terminal === true) row.terminal = true;
    } else if (role === "steer") row.kind = role;
    row.header = timedHeader(row, failed ? "fail" : "run", event.label);
    return row;
  }
  function noiseRow(event, noise, start) {
    const row = baseRow(event, start);
    row.tone = "source";
    row.header = timedHeader(row, "run", event.label);
    row.noise = noise;
    if (event.message) row.body = event.message;
    return row;
  }
  var TOOL_LOOKS = {
    running: ["warn", "run"],
    interrupted: ["warn", "run"],
    ok: ["ok", "ok"],
    failed: ["blocked", "fail"]
  };
  function toolRow(call2, start, turnEnded) {
    const row = baseRow(call2.last, start);
    const tool = describeCall(call2, since(start, call2.first.at), turnEnded);
    const [tone, verb] = TOOL_LOOKS[tool.state];
    if (call2.last.raw.outputTruncated === true) row.truncated = true;
    return Object.assign(row, {
      rowId: `tool:${call2.id}`,
      kind: "tool",
      tone,
      header: timedHeader(row, verb, tool.name),
      bodyFormat: "text",
      body: toolBody(tool),
      tool
    });
  }
  function closingEvent(trace, events) {
    return events.findLast((event) => event.label === RESULT_COMPLETED) ?? events.findLast((event) => event.label === TERMINAL_COMPLETED) ?? {
      seq: events.at(-1)?.seq ?? 0,
      sourceSeq: null,
      label: RESULT_COMPLETED,
      at: instant(trace.finishedAt) ?? events.at(-1)?.at ?? null
    };
  }
  function conclude(rows, closing, start, reply, status) {
    const index = rows.findLastIndex((candidate) => candidate.kind === "assistant");
    const last = rows[index];
    let row = last && { ...last };
    if (row?.body === reply) rows[index] = row;
    else {
      if (row?.body && reply !== null && previews(row.body, reply)) rows[index] = { ...row, preview: true };
      row = baseRow(closing, start);
      row.rowId = `${reply === null ? "trace-completion" : "trace-final-response"}:${closing.seq}`;
      row.tone = "ok";
      rows.push(row);
    }
    if (reply === null) {
      titled(row, "\u8F6E\u6B21\u5B8C\u6210", { kind: "completion", terminal: true });
    } else if (status === "completed") {
      const title = `\u52A9\u624B\u6700\u7EC8\u6D88\u606F\uFF0C\u8F6E\u6B21\u5B8C\u6210\uFF08\u603B\u8017\u65F6 ${duration(row.elapsedMs)}\uFF09`;
      titled(row, title, { kind: "final", terminal: true, bodyFormat: "markdown", body: reply });
    } else {
      titled(row, "\u52A9\u624B\u6D88\u606F", { kind: "assistant", bodyFormat: "markdown", body: reply });
    }
  }
  function withUniqueIds(rows, reuse) {
    const uses = /* @__PURE__ */ new Map();
    return rows.map((row) => {
      const count = (uses.get(row.rowId) ?? 0) + 1;
      uses.set(row.rowId, count);
      return count > 1 ? reuse(row, [count], () => ({ ...row, rowId: `${row.rowId}#${count}` })) : row;
    });
  }
  function warnings(events, dropped) {
    let rollbacks = 0;
    let malformed = 0;
    let previous = null;
    for (const { at, noise } of events) {
      if (at !== null && previous !== null && at < previous) rollbacks += 1;
      if (noise === "malformed") malformed += 1;
      previous = at ?? previous;
    }
    const all = [
      { kind: "timestamp_rollback", count: rollbacks },
      { kind: "events_dropped", count: dropped },
      { kind: "malformed_events", count: malformed }
    ];
    return all.filter((warning) => warning.count > 0);
  }
  function titled(row, title, changes) {
    row.header = `${clock(row)}  ${title}`;
    return Object.assign(row, changes);
  }
  function timedHeader(row, verb, subject) {
    return `${clock(row)} total=${duration(row.elapsedMs)} ${verb} ${subject}`;
  }
  function clock(row) {
    return row.time?.slice(-13, -5) ?? "--:--:--";
  }
  function two(value) {
    return value < 10 ? `0${value}` : `${value}`;
  }
  function duration(ms) {
    const seconds = Math.floor(ms / 1e3);
    return `${two(Math.floor(seconds / 3600))}:${two(Math.floor(seconds / 60) % 60)}:${two(seconds % 60)}`;
  }
  function since(start, at) {
    return start === null || at === null ? 0 : Math.max(0, at - start);
  }

  // workbench/core/outcome.ts
  var INFRASTRUCTURE = /^agentrun(?![a-z])/i;
  var SIMULATED = /^source(?![a-z])|(?<![a-z])(fixture|echo|mock|stub|fake|scripted|simulated)(s|ed|bed)?(?![a-z])/i;
  function turnOutcome(input) {
    const result = fields(input.result);
    const trace = fields(input.trace);
    const stated = [resultStatus(result), fields(result.agentRun).terminalStatus, trace.status].map(turnStatus);
    const status = stated.find(hasEnded) ?? stated.find((known) => known !== null) ?? "missing";
    const reply = finalText(trace) ?? finalText(result);
    const traceId = text(result.traceId) ?? text(trace.traceId);
    const sessionId = sessionIdOf(result) ?? sessionIdOf(trace);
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
      failure: turnFailure(result, trace, status, derivedReset(sessionId, traceId))
    };
  }
  function fromResult(trace, result) {
    const [stated, status] = [turnStatus(fields(trace).status), resultStatus(fields(result))];
    if (!hasEnded(status) || stated !== null && !hasEnded(stated)) return {};
    const reply = finalText(trace) === null && finalText(result) !== null;
    return {
      ...stated === null && { status },
      ...reply && { finalResponse: fields(result).finalResponse }
    };
  }
  function providerTrace(result) {
    return fields(fields(result.agentRun).providerTrace ?? result.providerTrace);
  }
  function sessionIdOf(holder) {
    return text(holder.sessionId) ?? text(fields(holder.session).sessionId);
  }
  function threadIdOf(holder) {
    return text(fields(holder.session).threadId) ?? text(holder.threadId) ?? text(fields(holder.agentRun).threadId);
  }
  function completion(result, status, reply) {
    const provider = text(result.provider);
    const evidence = providerTrace(result);
    const origins = [
      provider,
      result.model,
      result.backend,
      result.source,
      evidence.source,
      evidence.transport
    ];
    const faults = [
      ["not_completed", status !== "completed"],
      ["no_provider", provider === null],
      ["infrastructure_provider", INFRASTRUCTURE.test(provider?.trim() ?? "")],
      ["simulated", origins.some((origin) => SIMULATED.test(text(origin)?.trim() ?? ""))],
      ["no_model", text(result.model) === null],
      ["no_trace_id", text(result.traceId) === null],
      ["no_conversation_id", text(result.conversationId) === null],
      ["no_provider_trace", Object.keys(evidence).length === 0],
      ["no_reply", reply === null]
    ];
    const reasons = faults.filter(([, found]) => found).map(([reason]) => reason);
    return { live: reasons.length === 0, label: reasons.length === 0 ? "DEV-LIVE" : "NOT-LIVE", reasons };
  }
  function run(result, trace, previous) {
    const current = text(fields(result.agentRun).runId) === null ? trace : result;
    const { runId, commandId, jobName } = fields(current.agentRun);
    const kind = text(runId) === null ? "unknown" : compareRuns(current, previous) ?? claimedReuse(current);
    return { kind, runId: text(runId), commandId: text(commandId), jobName: text(jobName) };
  }
  function compareRuns(current, previous) {
    const now = fields(current.agentRun);
    const before = fields(previous.agentRun);
    const sameTurn = text(now.commandId) !== null && now.commandId === before.commandId;
    if (text(before.runId) === null || sameTurn) return null;
    const differ = (a, b) => a !== null && b !== null && a !== b;
    if (differ(sessionIdOf(current), sessionIdOf(previous))) return "new";
    if (now.runId === before.runId && !differ(text(now.jobName), text(before.jobName))) return "reused";
    return differ(threadIdOf(current), threadIdOf(previous)) ? "new" : "replaced";
  }
  function claimedReuse(current) {
    const claims = { ...fields(current.sessionReuse), ...fields(current.agentRun) };
    if ((claims.runnerReused ?? claims.reused) === true) return "reused";
    if (claims.threadReused === true || claims.persistentResume === true) return "replaced";
    return claims.runnerReused === false || claims.reused === false ? "new" : "unknown";
  }
  function turnFailure(result, trace, status, reset) {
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
    const categories = [kind, code, unnamed ? logged?.code ?? null : null].map(categoryOf);
    if (categories.includes("session-blocked")) {
      const next2 = resetTo(namedReset(error) ?? reset);
      return failure("session-blocked", "session_storage_evicted", { source, ...details, ...next2 });
    }
    const session = fields(result.session);
    const sessionUnusable = session.status === "failed" || fields(session.lifecycle).requiresNewSession === true;
    const category = categories.find((known) => known !== null) ?? (kind?.startsWith("provider") ? "provider" : "backend");
    return failure(category, code ?? kind ?? logged?.code ?? "turn_failed", {
      source,
      ...details,
      ...sessionUnusable && { action: "choose-session" }
    });
  }
  function lastError(trace) {
    const { rows } = traceRows(trace);
    const error = rows.findLast(({ label }) => label.startsWith(ERROR_PREFIX));
    const end = rows.findLast(({ label }) => label === "agentrun:terminal:failed");
    const code = error ? error.errorCode ?? error.label.slice(ERROR_PREFIX.length) : null;
    return { code, message: end?.body ?? error?.body };
  }

  // workbench/core/poll.ts
  var DEFAULT_WINDOW_MS = 3e5;
  var INTERVAL_MS = 1e3;
  var HIDDEN_INTERVAL_MS = 1e4;
  var MIN_PAUSE_MS = 100;
  var MAX_BACKOFF_MS = 5e3;
  var MAX_RETRY_AFTER_MS = 6e4;
  var STALL_MS = 75e3;
  var SUSPENDED_MS = 5e3;
  var LAST_TRACE_ATTEMPTS = 5;
  function startPoll(options) {
    const { traceId, now } = options;
    const state = {
      traceId,
      windowMs: options.windowMs === void 0 ? DEFAULT_WINDOW_MS : positive(options.windowMs),
      intervalMs: positive(options.intervalMs) ?? INTERVAL_MS,
      hidden: options.hidden === true,
      withTrace: options.withTrace !== false,
      connection: "ok",
      pending: null,
      turnEnded: false,
      needsReply: false,
      finished: null,
      failures: 0,
      announced: null,
      fetched: null,
      activeAt: now,
      heardAt: now,
      roundAt: now,
      dueAt: now,
      wakeAt: now
    };
    return next(state, now);
  }
  function stepPoll(before, event) {
    if (before.finished) return { state: before, accepted: null, action: before.finished };
    const { now } = event;
    const suspended = event.type === "wake" && now - before.wakeAt > SUSPENDED_MS;
    const state = suspended ? { ...before, activeAt: now } : before;
    switch (event.type) {
      case "wake":
        return next(state, now);
      case "activity":
        return next({ ...state, activeAt: now }, now);
      case "progress":
        return next({ ...state, activeAt: now, heardAt: now }, now);
      case "settings": {
        const hidden = event.hidden ?? state.hidden;
        const windowMs = event.windowMs === void 0 ? state.windowMs : positive(event.windowMs);
        const dueAt = state.hidden && !hidden && state.failures === 0 ? now : state.dueAt;
        const activeAt = windowMs === state.windowMs ? state.activeAt : now;
        return next({ ...state, hidden, windowMs, dueAt, activeAt }, now);
      }
      case "response":
        return state.pending === null ? next(state, now) : onResponse(state, event.response, now);
    }
  }
  function onResponse(state, response, now) {
    const problem = responseFailure(response);
    if (problem) return onFailure(state, problem, response, now);
    const received = { ...state, pending: null, connection: "ok", activeAt: now };
    if (state.pending === "trace") {
      const lags = state.needsReply && ["running", "missing"].includes(turnStatus(fields(response.body).status) ?? "");
      if (lags && state.failures + 1 < LAST_TRACE_ATTEMPTS)
        return {
          ...next(
            { ...received, failures: state.failures + 1, dueAt: now + withinWindow(state, backoff(state)) },
            now
          ),
          accepted: "trace"
        };
      const step = state.turnEnded ? finish(received, { type: "done" }) : scheduleNextRound({ ...received, fetched: state.announced }, now);
      return { ...step, accepted: "trace" };
    }
    const result = fields(response.body);
    const status = resultStatus(result);
    const turnEnded = hasEnded(status);
    const needsReply = status === "completed" && finalText(result) === null;
    const announced = traceVersion(fields(result.runnerTrace));
    const changed = state.withTrace && (announced === null || announced !== state.fetched);
    const known = { ...received, turnEnded, needsReply, announced, failures: turnEnded ? 0 : state.failures };
    return {
      ...turnEnded || changed ? request(known, "trace", now) : scheduleNextRound(known, now),
      accepted: "result"
    };
  }
  function traceVersion(summary) {
    const last = fields(summary.lastEvent ?? list(summary.events).at(-1));
    const marks = [number(last.seq), text(summary.updatedAt)];
    return marks.every((mark) => mark === null) ? null : JSON.stringify([...marks, number(summary.eventCount)]);
  }
  function onFailure(state, problem, response, now) {
    const lost = problem.category === "connection" || problem.category === "request-timeout";
    const serverFault = response.status >= 500;
    const transient = lost || serverFault || problem.category === "rate-limited";
    const failures = state.failures + 1;
    if (!transient && (state.pending === "result" || problem.category === "unauthenticated")) {
      return finish(state, { type: "failed", failure: problem });
    }
    if (state.turnEnded && !lost && (!transient || failures >= LAST_TRACE_ATTEMPTS))
      return finish(state, { type: "done" });
    const retryAfterMs = Math.min(number(response.retryAfterMs) ?? 0, MAX_RETRY_AFTER_MS);
    const dueAt = now + withinWindow(state, Math.max(backoff(state), retryAfterMs, interval(state)));
    const activeAt = serverFault ? now : state.activeAt;
    return next(
      { ...state, pending: null, connection: lost ? "lost" : "retrying", failures, dueAt, activeAt },
      now
    );
  }
  function scheduleNextRound(state, now) {
    const pause = Math.max(state.roundAt + interval(state) - now, Math.min(MIN_PAUSE_MS, state.intervalMs));
    return next({ ...state, failures: 0, dueAt: now + withinWindow(state, pause) }, now);
  }
  function next(state, now) {
    if (now >= deadline(state)) {
      const silent = { type: "failed", failure: failure("inactivity", "inactivity_timeout") };
      return finish(state, state.turnEnded ? { type: "done" } : silent);
    }
    if (state.pending !== null) {
      const stallsAt = state.heardAt + STALL_MS;
      return now >= stallsAt ? onResponse(state, { status: 0, error: "timeout" }, now) : wait(state, stallsAt, now);
    }
    if (now < state.dueAt) return wait(state, state.dueAt, now);
    return request({ ...state, roundAt: now }, state.turnEnded ? "trace" : "result", now);
  }
  function request(state, what, now) {
    const wakeAt = Math.min(now + STALL_MS, deadline(state));
    const path = what === "result" ? resultPath(state.traceId) : tracePath(state.traceId);
    const action = { type: "request", what, path, wakeInMs: wakeAt - now };
    return { state: { ...state, pending: what, heardAt: now, wakeAt }, accepted: null, action };
  }
  function wait(state, until, now) {
    const wakeAt = Math.min(until, deadline(state));
    return { state: { ...state, wakeAt }, accepted: null, action: { type: "wait", wakeInMs: wakeAt - now } };
  }
  function finish(state, action) {
    return { state: { ...state, pending: null, finished: action }, accepted: null, action };
  }
  function backoff(state) {
    return Math.min(state.intervalMs * 2 ** Math.min(state.failures, 10), MAX_BACKOFF_MS);
  }
  function deadline(state) {
    return state.activeAt + (state.windowMs ?? Number.POSITIVE_INFINITY);
  }
  function interval(state) {
    return state.hidden ? Math.max(state.intervalMs, HIDDEN_INTERVAL_MS) : state.intervalMs;
  }
  function withinWindow(state, pause) {
    return Math.min(pause, (state.windowMs ?? Number.POSITIVE_INFINITY) / 2);
  }
  function positive(value) {
    const amount = number(value);
    return amount !== null && amount > 0 ? amount : null;
  }

  // workbench/core/view.ts
  var BODY_CHARS = 4e3;
  function traceView(raw, options) {
    const trace = fields(raw);
    const all = traceRows(trace, { noise: true });
    const { traceId, status, reply, sourceEventCount, noiseEventCount, warnings: warnings2 } = all;
    const placed = place(all.rows);
    const [afterSeq = null, tail = null, rowLimit = null] = [
      options?.afterSeq,
      options?.tail,
      options?.limit
    ].map(number);
    const later = afterSeq === null ? placed : placed.filter(({ position }) => position > afterSeq);
    const recent = tail === null ? later : later.slice(Math.max(0, later.length - tail));
    const chosen = rowLimit === null ? recent : recent.slice(0, Math.max(0, rowLimit));
    const hasMore = chosen.length < recent.length;
    const nextAfterSeq = Math.floor(
      chosen.reduce((most, { position }) => Math.max(most, position), afterSeq ?? 0)
    );
    const rows = chosen.map(({ row }) => sized(row, options?.full === true));
    const command = `hwlab-cli client agent trace ${shellWord(traceId ?? "TRACE")} --render web`;
    const drillDown = {
      nextCommand: `${command} --after-seq ${nextAfterSeq}${hasMore ? "" : " --tail 80"}`,
      fullCommand: `${command} --full`,
      rawCommand: `${command} --raw`
    };
    const counts = {
      sourceEventCount,
      renderedRowCount: placed.length,
      returnedRowCount: rows.length,
      sourceSeqRange: sourceSeqRange(rows),
      noiseEventCount,
      omittedNoiseCount: noiseEventCount
    };
    const traceStatus = typeof trace.status === "string" ? trace.status : status;
    return {
      traceId,
      status: traceStatus,
      traceStatus,
      turnStatus: status,
      render: "web",
      summary: {
        traceId,
        traceStatus,
        terminalStatus: status === "running" || status === "missing" ? null : status,
        ...counts,
        lastRenderedRow: brief(placed.at(-1)?.row),
        rendererWarningCount: warnings2.length,
        fullBodyAvailable: true
      },
      cursor: { afterSeq, tail, rowLimit, nextAfterSeq, hasMore, ...drillDown },
      drillDown,
      rendererWarnings: warnings2,
      ...counts,
      canonicalEventCount: sourceEventCount - all.repeatCount,
      duplicateSourceEventCount: all.repeatCount,
      timestampRollbackCount: warnings2.find(({ kind }) => kind === "timestamp_rollback")?.count ?? 0,
      assistantText: reply ?? all.rows.findLast((row) => row.kind === "assistant")?.body ?? null,
      rows,
      ...reply === null ? {} : { finalResponse: { ...fields(trace.finalResponse), text: reply } },
      ...isFields(trace.traceSummary) ? { traceSummary: trace.traceSummary } : {}
    };
  }
  function place(rows) {
    const placed = [];
    let highest = 0;
    let shown = 0;
    for (const row of rows) {
      highest = Math.max(highest, row.sourceSeq ?? 0);
      if (row.noise) continue;
      const position = row.sourceSeq ?? (highest > shown ? highest : highest + 0.5);
      shown = Math.max(shown, Math.floor(position));
      placed.push({ row, position });
    }
    return placed;
  }
  function sized(row, full) {
    if (row.body === void 0) return row;
    const bodyChars = row.body.length;
    if (full || bodyChars <= BODY_CHARS || row.bodyFormat === "markdown")
      return Object.assign(row, { bodyChars });
    const tool = row.tool && { ...row.tool, command: clip(row.tool.command), output: clip(row.tool.output) };
    return { ...row, body: clip(row.body), bodyChars, truncated: true, ...tool && { tool } };
  }
  function clip(value) {
    if (value.length <= BODY_CHARS) return value;
    const start = value.slice(0, BODY_CHARS / 2).replace(/[\ud800-\udbff]$/, "");
    const end = value.slice(-BODY_CHARS / 2).replace(/^[\udc00-\udfff]/, "");
    return `${start}
\u2026
${end}`;
  }
  function sourceSeqRange(rows) {
    const known = rows.map((row) => row.sourceSeq).filter((value) => value !== null);
    if (known.length === 0) return null;
    return { min: known.reduce((a, b) => Math.min(a, b)), max: known.reduce((a, b) => Math.max(a, b)) };
  }
  function brief(row) {
    if (row === void 0) return null;
    const { rowId, seq, sourceSeq, header } = row;
    return { rowId, seq, sourceSeq, header, terminal: row.terminal === true };
  }
  function shellWord(value) {
    return /^[\w.:-]+$/.test(value) ? value : `'${value.replaceAll("'", "'\\''")}'`;
  }

  // workbench/core/embedded.ts
  var FUNCTIONS = new Map(
    Object.entries({
      responseFailure,
      cancelRequest,
      chooseRoute,
      composerPolicy,
      fromResult,
      isMissingRoute,
      listedPods,
      restOfResult,
      resultPath,
      routes: () => ROUTES,
      selectedSession,
      sessionAfter,
      startPoll,
      steerRequest,
      stepPoll,
      submitRequest,
      tracePath,
      traceRows,
      traceView,
      turnOutcome
    })
  );
  function call(name, args) {
    const target = FUNCTIONS.get(name);
    if (target === void 0) throw new Error(`The core has no function ${name}.`);
    return JSON.stringify(Reflect.apply(target, void 0, JSON.parse(args)));
  }
  Object.assign(globalThis, { hwlabCore: { call }, hwlabCall: call });
})();

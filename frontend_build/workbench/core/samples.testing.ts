// Traces for the tests, in cloud-api's shapes.

export type Draft = Record<string, unknown>;

export const START = Date.parse("2026-03-01T08:00:00.000Z");

export const at = (seconds: number) => new Date(START + seconds * 1000).toISOString();

/** One of cloud-api's own events, which have no sourceSeq. */
export const own = (type: string, label: string, more: Draft = {}): Draft => ({
  type,
  label,
  ...more,
  own: true,
});

export const request = () => own("request", "agentrun:request:accepted");
export const result = (status = "completed") =>
  own("result", `agentrun:result:${status}`, { status, terminal: true, commandId: "cmd_a" });
export const phase = (name: string, more: Draft = {}): Draft => ({
  type: "backend",
  label: `agentrun:backend:${name}`,
  message: name,
  ...more,
});
export const say = (message: string, more: Draft = {}): Draft => ({
  type: "assistant",
  label: "agentrun:assistant:message",
  itemId: "msg_0",
  message,
  ...more,
});
export const toolStart = (itemId: string, command: string): Draft => ({
  type: "tool_call",
  label: "item/commandExecution:started",
  status: "started",
  itemId,
  command,
  stdoutSummary: `commandExecution inProgress: ${command}`,
});
export const toolEnd = (itemId: string, command: string, stdoutSummary: string, exitCode = 0): Draft => ({
  type: "tool_call",
  label: "item/commandExecution:completed",
  status: "completed",
  itemId,
  command,
  stdoutSummary,
  exitCode,
  durationMs: 0,
});

/** Numbers the events from 1, and gives them times one second apart. */
export function numbered(drafts: Draft[]): Draft[] {
  return drafts.map(({ own, ...draft }, index) => ({
    seq: index + 1,
    createdAt: at(index),
    ...(own ? {} : { runId: "run_a", commandId: "cmd_a", sourceSeq: index + 1 }),
    ...draft,
  }));
}

export function running(drafts: Draft[], more: Draft = {}) {
  return { traceId: "trc_1", status: "running", startedAt: at(0), events: numbered(drafts), ...more };
}

export function completed(drafts: Draft[], reply: string | null) {
  const finalResponse = reply === null ? null : { text: reply };
  return running([...drafts, result()], { status: "completed", finalResponse });
}

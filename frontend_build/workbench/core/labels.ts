// Maps a trace event's type and label to its role in the rows. An event with an unknown label is shown.

export type Role =
  | "request"
  | "prompt"
  | "setup"
  | "event"
  | "steer"
  | "error"
  | "canceled"
  | "assistant"
  | "tool"
  | "echo"
  | "output"
  | "usage";

const ECHOED_PHASES = [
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
  "backend-turn-finished",
];

export const RESULT_PREFIX = "agentrun:result:";
export const RESULT_COMPLETED = "agentrun:result:completed";
export const ERROR_PREFIX = "agentrun:error:";
export const TERMINAL_COMPLETED = "agentrun:terminal:completed";

const BY_LABEL = new Map<string, Role>([
  ["agentrun:request:accepted", "request"],
  ["agentrun:user:message", "prompt"],
  ["agentrun:backend:codex-app-server-starting", "setup"],
  ["agentrun:assistant:message", "assistant"],
  ["agentrun:output:stdout", "output"],
  [TERMINAL_COMPLETED, "echo"],
  [RESULT_COMPLETED, "echo"],
  ...ECHOED_PHASES.map((phase): [string, Role] => [`agentrun:backend:${phase}`, "echo"]),
]);

// The first match wins, so an error about a rate limit is an error, not usage.
const BY_PATTERN: readonly [RegExp, Role][] = [
  [/^agentrun:(cancel|terminal|result|error):cancell?ed$/, "canceled"],
  [/^agentrun:error:|:failed$/, "error"],
  [/^agentrun:steer:/, "steer"],
  [/token[-_/]?(usage|count)|rate[-_]?limits?(?![a-z])/i, "usage"],
];

/** Returns a cached `roleOf`: a trace has thousands of events but only a few dozen labels. */
export function roleFinder(): typeof roleOf {
  const known = new Map<string, { type: unknown; role: Role }>();
  return (type, label) => {
    let entry = known.get(label);
    if (entry === undefined || entry.type !== type) {
      entry = { type, role: roleOf(type, label) };
      known.set(label, entry);
    }
    return entry.role;
  };
}

function roleOf(type: unknown, label: string): Role {
  const known = BY_LABEL.get(label);
  if (known) return known;
  if (type === "tool_call" || /^(item\/commandExecution|agentrun:tool):/.test(label)) return "tool";
  if (type === "assistant") return "assistant";
  const matched = BY_PATTERN.find(([pattern]) => pattern.test(label))?.[1];
  if (type === "error" && matched !== "canceled") return "error";
  return matched ?? "event";
}

/** True for events about the run itself, which are shown whichever of its commands they belong to. */
export function isRunLevel(label: string): boolean {
  return /^agentrun:(run:|runner-job:|backend:run-)/.test(label);
}

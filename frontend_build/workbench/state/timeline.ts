/** Splits a turn's duration into phases, using its rows. */

import type { Row } from "../core/index.ts";

export const PHASES = ["setup", "agent", "tool", "failed"] as const;
export type Phase = (typeof PHASES)[number];
export type Stretch = Readonly<{ phase: Phase; from: number; to: number }>;
export type Timeline = Readonly<{ stretches: Stretch[]; totals: Record<Phase, number>; totalMs: number }>;

/**
 * Returns consecutive stretches from 0 to the end of the turn. Time in which tools overlap is counted once.
 */
export function timeline(rows: readonly Row[], elapsedMs: number): Timeline {
  const totalMs = rows.reduce((latest, row) => Math.max(latest, row.elapsedMs), elapsedMs);
  const stretches: Stretch[] = [];
  const totals = { setup: 0, agent: 0, tool: 0, failed: 0 };
  let reached = 0;

  function extend(phase: Phase, until: number): void {
    const to = Math.min(until, totalMs);
    if (to <= reached) return;
    const from = stretches.at(-1)?.phase === phase ? stretches.pop()?.from : undefined;
    stretches.push({ phase, from: from ?? reached, to });
    totals[phase] += to - reached;
    reached = to;
  }

  const first = rows.find((row) => !row.noise && ["setup", "assistant", "tool", "final"].includes(row.kind));
  // The set-up time is 0 if there is no set-up row: the run was reused, or the trace has dropped its oldest
  // events.
  extend("setup", first ? (first.kind === "setup" ? first.elapsedMs : 0) : totalMs);
  const tools = rows.flatMap(({ tool, elapsedMs: endedMs, noise }) =>
    tool && !noise ? { tool, endedMs } : [],
  );
  for (const { tool, endedMs } of tools.sort((a, b) => a.tool.startedMs - b.tool.startedMs)) {
    extend("agent", tool.startedMs);
    extend(tool.state === "failed" ? "failed" : "tool", tool.state === "running" ? totalMs : endedMs);
  }
  extend("agent", totalMs);
  return { stretches, totals, totalMs };
}

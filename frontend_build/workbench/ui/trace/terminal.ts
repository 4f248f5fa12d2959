/** A program's output, as a terminal would have left it. */

import { highlight } from "../markdown/highlight.ts";

const ESCAPE = String.fromCharCode(27);
const CONTROL_SEQUENCE = new RegExp(`${ESCAPE}\\[[0-?]*[ -/]*[@-~]`, "g");

/** Without colour codes, and with only the last state of a line that a progress bar kept rewriting. */
export function plainOutput(output: string): string {
  return output
    .replace(CONTROL_SEQUENCE, "")
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n")
    .trimEnd();
}

export function countWarnings(output: string): number {
  return highlight(output, "log").filter(({ kind }) => kind === "warning").length;
}

/** A program's output, as a terminal would have left it. */

import { withoutCodes } from "../../core/escapes.ts";

/** Without colour codes, and with only the last state of a line that a progress bar kept rewriting. */
export function plainOutput(output: string): string {
  return withoutCodes(output)
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n")
    .trimEnd();
}

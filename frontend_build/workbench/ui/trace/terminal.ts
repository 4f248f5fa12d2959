/** Converts a program's raw output to the text that a terminal would show. */

import { withoutCodes } from "../../core/escapes.ts";

/**
 * Removes colour codes, and keeps only the last version of a line that was rewritten with `\r`, as by a
 * progress bar.
 */
export function plainOutput(output: string): string {
  return withoutCodes(output)
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n")
    .trimEnd();
}

/** A program's output, as a terminal would have left it. */

import { redact } from "../../core/redact.ts";

const ESCAPE = "\x1b";
const BELL = "\x07";
// ECMA-48: colours (CSI), hyperlinks and titles (OSC), and short ones such as `tput sgr0` writes.
// Each end is optional, since a clipped log may stop in the middle of one.
const SEQUENCE = new RegExp(
  String.raw`${ESCAPE}(?:\[[0-?]*[ -/]*[@-~]?|\][^${BELL}${ESCAPE}\n]*${BELL}?|[ -/]*[0-~]?)`,
  "g",
);

export const withoutCodes = (text: string) => text.replace(SEQUENCE, "");

/** Without colour codes, and with only the last state of a line that a progress bar kept rewriting. */
export function plainOutput(output: string): string {
  // A colour code inside an API key, as grep writes one, hides the key from the core.
  return redact(withoutCodes(output))
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n")
    .trimEnd();
}

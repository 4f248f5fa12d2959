// The escape sequences that programs write for a terminal.

const ESCAPE = "\x1b";
const BELL = "\x07";
// ECMA-48: colours (CSI), hyperlinks and titles (OSC), and short ones such as `tput sgr0` writes.
// Each end is optional, since a clipped log may stop in the middle of one.
const SEQUENCE = new RegExp(
  String.raw`${ESCAPE}(?:\[[0-?]*[ -/]*[@-~]?|\][^${BELL}${ESCAPE}\n]*${BELL}?|[ -/]*[0-~]?)`,
  "g",
);

export const withoutCodes = (text: string) => text.replace(SEQUENCE, "");

// Removes terminal escape sequences from a program's output.

const ESCAPE = "\x1b";
const BELL = "\x07";
// ECMA-48: colours (CSI), hyperlinks and titles (OSC), and short sequences such as `tput sgr0` writes. Each
// terminator is optional, since a truncated log may end in the middle of a sequence.
const SEQUENCE = new RegExp(
  String.raw`${ESCAPE}(?:\[[0-?]*[ -/]*[@-~]?|\][^${BELL}${ESCAPE}\n]*${BELL}?|[ -/]*[0-~]?)`,
  "g",
);

export const withoutCodes = (text: string) => text.replace(SEQUENCE, "");

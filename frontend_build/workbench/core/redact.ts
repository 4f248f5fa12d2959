import { withoutCodes } from "./escapes.ts";

const KEY = /(hwl_live_[\w-]{3})[\w-]+/g;

/**
 * Truncates each API key to its first 12 characters. An agent that prints its environment would otherwise
 * reveal its user's key.
 */
export function redact(value: string): string {
  // grep inserts colour codes into a key that it matches, so search the text without codes. Text with a key
  // is returned without its codes.
  const plain = withoutCodes(value);
  const cut = plain.includes("hwl_live_") ? plain.replace(KEY, "$1…") : plain;
  if (cut !== plain) return cut;
  // A key can also be inside an escape sequence, such as a hyperlink's URL.
  return plain === value ? value : value.replace(KEY, "$1…");
}

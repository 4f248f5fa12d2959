import { withoutCodes } from "./escapes.ts";

const KEY = /(hwl_live_[\w-]{3})[\w-]+/g;

/** Cuts each API key to its first 12 characters. An agent that prints its environment shows its user's key. */
export function redact(value: string): string {
  // grep puts colour codes inside a key that it matches, so text with a key loses its codes.
  const plain = withoutCodes(value);
  const cut = plain.includes("hwl_live_") ? plain.replace(KEY, "$1…") : plain;
  if (cut !== plain) return cut;
  // A key can also be inside a sequence, such as a hyperlink's address.
  return plain === value ? value : value.replace(KEY, "$1…");
}

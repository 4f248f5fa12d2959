/** Cuts each API key to its first 12 characters. An agent that prints its environment shows its user's key. */
export function redact(value: string): string {
  return value.includes("hwl_live_") ? value.replace(/(hwl_live_[\w-]{3})[\w-]+/g, "$1…") : value;
}

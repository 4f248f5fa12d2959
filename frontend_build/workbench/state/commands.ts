/** The hwlab-cli commands that reproduce what is on screen, for a POSIX shell. */

export function quote(text: string): string {
  return /^[\w%+,./:@-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

const agent = (...words: string[]) => ["hwlab-cli", "client", "agent", ...words].map(quote).join(" ");

export const setupCommand = (origin: string) =>
  `export HWLAB_RUNTIME_WEB_URL=${quote(origin)}\nexport HWLAB_API_KEY=hwl_live_...`;

export const sendCommand = (sessionId: string, message: string) =>
  agent("send", "--session-id", sessionId, "--message", message, "--wait");

/** Without `--full`, the CLI omits the middle of a long log, where the error often is. */
export const traceCommand = (traceId: string) => agent("trace", traceId, "--render", "web", "--full");

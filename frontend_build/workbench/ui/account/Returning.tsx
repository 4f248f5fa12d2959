import { useLayoutEffect, useState } from "preact/hooks";
import { strings } from "../i18n/index.ts";

const RETURNS = "hwlab.v1.returns";
const MAX_RETURNS = 3;
const LOOP_MS = 10_000;

/**
 * Counts a return, and says whether it may go ahead. An application that does not accept the login sends the
 * visitor straight back, which would loop. The count is per tab, so that many tabs can return at once, and it
 * ignores the address, which may differ in each round.
 */
function mayReturn(): boolean {
  try {
    const [left = 0, before = 0] = (sessionStorage.getItem(RETURNS) ?? "").split(" ").map(Number);
    // `timeOrigin` is when this navigation began, before its redirects. So a slow loop is caught too.
    const count = performance.timeOrigin - left < LOOP_MS ? before + 1 : 1;
    const allowed = count <= MAX_RETURNS;
    sessionStorage.setItem(RETURNS, allowed ? `${performance.timeOrigin + performance.now()} ${count}` : "");
    return allowed;
  } catch {
    // Without storage a loop cannot be seen, so the visitor follows the link instead.
    return false;
  }
}

/** Sends a signed-in visitor to `address`. The page stays if that is a download, so it has links. */
export function Returning({ address }: { address: string }) {
  const [leaving] = useState(mayReturn);
  const t = strings.value;
  useLayoutEffect(() => {
    if (leaving) location.replace(address);
  }, [leaving, address]);
  return (
    <main class="splash">
      <p role="status">{leaving ? t.signIn.returning : t.signIn.sentBack}</p>
      <a href={address}>{t.signIn.returnLink}</a>
      <a href="/">HWLAB {t.workbench}</a>
    </main>
  );
}

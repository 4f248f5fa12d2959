/** Schedules a long task for the moment at which it is least likely to delay a key press. */

/** The user counts as typing for this long after a key press. */
const TYPING_MS = 250;

let lastKeyAt = Number.NEGATIVE_INFINITY;
addEventListener("keydown", () => (lastKeyAt = performance.now()), true);

/**
 * Resolves in a new task. If the user is typing, that is just after the next key is painted or when typing
 * stops; otherwise it is at once.
 */
export function afterKeyPaint(): Promise<void> {
  return new Promise((resolve) => {
    function done(): void {
      removeEventListener("keydown", afterPaint, true);
      resolve();
    }
    const afterPaint = () => requestAnimationFrame(() => setTimeout(done));
    addEventListener("keydown", afterPaint, true);
    setTimeout(done, Math.max(0, lastKeyAt + TYPING_MS - performance.now()));
  });
}

/** Finds the moment at which a long task is least likely to hold up a key press. */

/** After this long with no key, nobody is typing. */
const TYPING_MS = 250;

let lastKeyAt = Number.NEGATIVE_INFINITY;
addEventListener("keydown", () => (lastKeyAt = performance.now()), true);

/** Resolves in a task of its own: at once, or while someone types, just after their next key is painted. */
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

import { useEffect } from "preact/hooks";
import type { createWrites } from "../../state/writes.ts";

/**
 * A dialog's writes. Closing the dialog discards them, so the next dialog starts a new write with a new id.
 */
export function useWrites<Intent, Value>(writes: ReturnType<typeof createWrites<Intent, Value>>) {
  useEffect(() => () => writes.items.peek().forEach(writes.discard), [writes]);
  return { write: writes.items.value.at(-1), start: writes.start };
}

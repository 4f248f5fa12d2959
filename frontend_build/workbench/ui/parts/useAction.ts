import { useSignal } from "@preact/signals";
import type { Failure } from "../../core/index.ts";

/** Runs a button's request. Presses are ignored while it is in flight, and `failure` holds the last error. */
export function useAction() {
  const busy = useSignal(false);
  const failure = useSignal<Failure | null>(null);

  /** Returns true if the action ran and succeeded. */
  async function run(action: () => Promise<Failure | null>): Promise<boolean> {
    if (busy.value) return false;
    busy.value = true;
    failure.value = null;
    failure.value = await action();
    busy.value = false;
    return failure.value === null;
  }

  return { busy, failure, run };
}

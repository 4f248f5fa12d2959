import { useSignal } from "@preact/signals";
import type { Failure } from "../../core/index.ts";

/** What a button asks of cloud-api: one at a time, however often it is pressed, and why the last one failed. */
export function useAction() {
  const busy = useSignal(false);
  const failure = useSignal<Failure | null>(null);

  /** True if it was done. */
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

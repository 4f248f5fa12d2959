import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { Result } from "../../api/cloud.ts";

/** Asks once, when the view appears. Null until there is an answer. */
export function useFetchOnce<T>(ask: () => Promise<Result<T>>): Result<T> | null {
  const result = useSignal<Result<T> | null>(null);
  useEffect(() => {
    void ask().then((received) => {
      result.value = received;
    });
  }, [ask, result]);
  return result.value;
}

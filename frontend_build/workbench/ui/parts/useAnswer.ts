import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { Result } from "../../api/cloud.ts";

/** Asks once, when the view appears. Null until there is an answer. */
export function useAnswer<T>(ask: () => Promise<Result<T>>): Result<T> | null {
  const answer = useSignal<Result<T> | null>(null);
  useEffect(() => {
    void ask().then((result) => {
      answer.value = result;
    });
  }, [ask, answer]);
  return answer.value;
}

import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import type { Result } from "../../api/cloud.ts";

/** Sends a request once, when the component mounts. Returns null until the request has finished. */
export function useFetchOnce<T>(request: () => Promise<Result<T>>): Result<T> | null {
  const result = useSignal<Result<T> | null>(null);
  useEffect(() => {
    void request().then((received) => {
      result.value = received;
    });
  }, [request, result]);
  return result.value;
}

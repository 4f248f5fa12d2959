/**
 * A value that is polled from cloud-api. Until a read succeeds it is null (unknown), never an empty value.
 */

import { batch, signal } from "@preact/signals";
import type { Result } from "../api/cloud.ts";
import type { Failure } from "../core/index.ts";
import type { Platform } from "./platform.ts";
import { type Refresher, startRefresher } from "./refresher.ts";

/**
 * Called when a read begins, so that it can record the state at that time. The function that it returns is
 * called with the value if the read succeeds.
 */
export type Observer<T> = () => (value: T) => void;
export type Resource<T> = ReturnType<typeof createResource<T>>;

export function createResource<T>(platform: Platform, read: () => Promise<Result<T>>, pauseMs: () => number) {
  /** The last value that was read. While `failure` is set, it may be out of date. */
  const value = signal<T | null>(null);
  const failure = signal<Failure | null>(null);
  const observers: Observer<T>[] = [];
  let refresher: Refresher | null = null;

  function stop(): void {
    refresher?.stop();
    refresher = null;
  }

  async function load(): Promise<void> {
    const startedBy = refresher;
    const receivers = observers.map((begin) => begin());
    const result = await read();
    if (refresher !== startedBy) return;
    batch(() => {
      failure.value = result.ok ? null : result.failure;
      if (!result.ok) return;
      // Keep the old object if the new value is equal, so that no view renders again.
      const known = value.peek();
      const next = known && JSON.stringify(known) === JSON.stringify(result.value) ? known : result.value;
      value.value = next;
      for (const receive of receivers) receive(next);
    });
  }

  return {
    value,
    failure,
    stop,
    observe: (observer: Observer<T>) => void observers.push(observer),
    /** Resolves once a read that began after this call has ended. */
    refresh: async () => refresher?.refresh(),

    /** Clears the value and starts polling. Returns a function that stops it. */
    start(): () => void {
      stop();
      value.value = null;
      failure.value = null;
      refresher = startRefresher(platform, load, pauseMs);
      return stop;
    },
  };
}

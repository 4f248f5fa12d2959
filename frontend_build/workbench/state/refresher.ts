/** Runs a polling function repeatedly: one run at a time, and far less often in a hidden tab. */

import type { Platform } from "./platform.ts";

const HIDDEN_PAUSE_MS = 30_000;

export type Refresher = Readonly<{
  /** Resolves once a run that began after this call has ended. */
  refresh(): Promise<void>;
  stop(): void;
}>;

export function startRefresher(
  { hidden, setTimer }: Pick<Platform, "hidden" | "setTimer">,
  run: () => Promise<void>,
  pauseMs: () => number,
): Refresher {
  let last = Promise.resolve();
  let queued = false;
  let stopped = false;
  let cancelTimer = () => {};

  async function runOnce(): Promise<void> {
    queued = false;
    if (stopped) return;
    try {
      await run();
    } finally {
      if (!stopped && !queued) cancelTimer = setTimer(refresh, hidden.peek() ? HIDDEN_PAUSE_MS : pauseMs());
    }
  }

  function refresh(): Promise<void> {
    cancelTimer();
    if (!queued) last = last.then(runOnce, runOnce);
    queued = true;
    return last;
  }

  void refresh();
  const stopWatching = hidden.subscribe((isHidden) => {
    if (!isHidden) void refresh();
  });

  return {
    refresh,
    stop() {
      stopped = true;
      cancelTimer();
      stopWatching();
    },
  };
}

import { signal } from "@preact/signals";
import { useWorkbench } from "../context.ts";
import { ago, clock, dateTime, duration } from "../i18n/times.ts";

const tick = signal(0);
setInterval(() => tick.value++, 1000);

function useNow(): number {
  const { apiClient } = useWorkbench();
  void tick.value;
  return apiClient.serverNow();
}

export function Clock({ at, seconds = false }: { at: number | string | null; seconds?: boolean }) {
  if (at === null) return null;
  const ms = new Date(at).getTime();
  return <time title={dateTime(ms)}>{clock(ms, seconds)}</time>;
}

export function Ago({ at }: { at: number | null }) {
  const now = useNow();
  return at === null ? null : <time title={dateTime(at)}>{ago(now - at)}</time>;
}

export function Stopwatch({ since, atLeastMs }: { since: number; atLeastMs: number }) {
  const elapsed = Math.max(useNow() - since, atLeastMs, 1000);
  return <>{duration(elapsed - (elapsed % 1000))}</>;
}

/** Formats times in the user's language and time zone. */

import { computed } from "@preact/signals";
import { strings } from "./index.ts";

const formats = computed(() => {
  const { locale } = strings.value;
  const time = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
  return {
    minutes: new Intl.DateTimeFormat(locale, time),
    seconds: new Intl.DateTimeFormat(locale, { ...time, second: "2-digit" }),
    day: new Intl.DateTimeFormat(locale, { ...time, month: "short", day: "numeric" }),
    full: new Intl.DateTimeFormat(locale, { ...time, year: "numeric", month: "short", day: "numeric" }),
    relative: new Intl.RelativeTimeFormat(locale, { style: "narrow" }),
  };
});

export const dateTime = (at: number) => formats.value.full.format(at);

export function clock(at: number, withSeconds: boolean): string {
  const { seconds, minutes, day } = formats.value;
  const today = new Date(at).toDateString() === new Date().toDateString();
  return (withSeconds ? seconds : today ? minutes : day).format(at);
}

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

export function ago(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? [];
  return unit && size ? formats.value.relative.format(-Math.floor(ms / size), unit) : strings.value.justNow;
}

export function duration(ms: number): string {
  const [h, m, s, milli] = strings.value.units;
  const seconds = Math.floor(ms / 1000);
  if (ms < 1000) return `${Math.floor(ms)}${milli}`;
  if (ms < 10_000) return `${Math.floor(ms / 100) / 10}${s}`;
  if (seconds < 60) return `${seconds}${s}`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}${m} ${seconds % 60}${s}`;
  return `${Math.floor(seconds / 3600)}${h} ${Math.floor(seconds / 60) % 60}${m}`;
}

import type { ComponentChildren } from "preact";
import { lookUp } from "../i18n/index.ts";

export type Tone = "plain" | "good" | "busy" | "steer" | "warn" | "bad";

const TONES: Readonly<Record<string, Tone>> = {
  ready: "good",
  idle: "good",
  completed: "good",
  succeeded: "good",
  running: "busy",
  missing: "busy",
  busy: "busy",
  blocked: "warn",
  evicted: "warn",
  stale: "warn",
  failed: "bad",
};

/** The tone of any status of a session, turn, pod or job. */
export const toneOf = (status: string): Tone => lookUp(TONES, status) ?? "plain";

type Props = { tone?: Tone; title?: string; children: ComponentChildren };

export function Badge({ tone = "plain", title, children }: Props) {
  return (
    <span class="badge" data-tone={tone} title={title}>
      {children}
    </span>
  );
}

import type { TraceRows } from "../../core/index.ts";
import { PHASES, timeline } from "../../state/timeline.ts";
import { strings } from "../i18n/index.ts";
import { duration } from "../i18n/times.ts";

const WIDTH = 1000;

export function Timeline({ view }: { view: TraceRows }) {
  const { stretches, totals, totalMs } = timeline(view.rows, view.elapsedMs);
  const t = strings.value.trace;
  if (totalMs === 0) return null;
  const x = (ms: number) => Math.round((ms / totalMs) * WIDTH);
  // Draw one SVG path per phase, however many stretches it has. Failures are drawn last, with a minimum width
  // so that they are visible.
  const outline = (phase: string) =>
    stretches
      .filter((stretch) => stretch.phase === phase && (phase === "failed" || x(stretch.to) > x(stretch.from)))
      .map(
        ({ from, to }) =>
          `M${x(from)} 0H${Math.max(x(to), x(from) + (phase === "failed" ? 3 : 1))}V1H${x(from)}z`,
      )
      .join("");
  return (
    <div class="timeline">
      <svg viewBox={`0 0 ${WIDTH} 1`} preserveAspectRatio="none" aria-hidden="true">
        {PHASES.map((phase) => (
          <path key={phase} data-phase={phase} d={outline(phase)} />
        ))}
      </svg>
      <ul class="legend plain-list" aria-label={t.timeline}>
        {PHASES.filter((phase) => totals[phase] > 0).map((phase) => (
          <li key={phase} data-phase={phase}>
            <span class="dot" />
            {t.phases[phase]} {duration(totals[phase])}
          </li>
        ))}
      </ul>
    </div>
  );
}

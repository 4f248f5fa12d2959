import { type TurnStatus, turnOutcome } from "../../core/index.ts";
import { hasEnded } from "../../core/wire.ts";
import { isOver, type Trace } from "../../state/traces.ts";
import { focusSoon } from "../browser/layout.ts";
import { useUserState } from "../context.ts";
import { strings } from "../i18n/index.ts";
import { duration } from "../i18n/times.ts";
import { Badge, toneOf } from "../parts/Badge.tsx";
import { CopyButton, IconButton } from "../parts/Button.tsx";
import { Icon } from "../parts/Icon.tsx";
import { Stopwatch } from "../parts/Time.tsx";

type Props = {
  status: TurnStatus;
  trace: Trace | undefined;
  previous: Trace | undefined;
  reply: string | null;
  /** The prompt, for the "ask again" button. Undefined if the page has no composer. */
  prompt: string | undefined;
};

const ICONS = {
  missing: "working",
  running: "working",
  completed: "done",
  failed: "failed",
  canceled: "blocked",
} as const;

/**
 * The turn's status, badges and actions. They are at the end of the turn, where a user who follows a long
 * trace is looking.
 */
export function TurnFoot({ status, trace, previous, reply, prompt }: Props) {
  const { drafts, shownSessionId } = useUserState();
  function askAgain(text: string): void {
    drafts.restore(shownSessionId.value, { text });
    focusSoon("command-input");
  }
  return (
    <div class="turn-foot">
      <div class="cluster grow">
        <Status status={status} trace={trace} />
        {trace && <Badges trace={trace} previous={previous} />}
      </div>
      {prompt && ICONS[status] !== "working" && (
        <IconButton
          look="small"
          icon="refresh"
          label={strings.value.turn.askAgain}
          onClick={() => askAgain(prompt)}
        />
      )}
      {reply && <CopyButton text={reply} label={strings.value.turn.copyReply} />}
    </div>
  );
}

function Status({ status, trace }: Pick<Props, "status" | "trace">) {
  const view = trace?.view.value;
  const t = strings.value;
  const running = ICONS[status] === "working";
  if (running && trace?.lost.value) {
    return (
      <b class="turn-status" data-tone="warn">
        <Icon name="help" />
        {t.turn.notFollowed}
      </b>
    );
  }
  // The turn's end can be known before the final trace has loaded. The rows and duration are then incomplete.
  const partial = !running && view && !hasEnded(view.status);
  return (
    <b class="turn-status" data-tone={toneOf(status)} data-partial={partial || undefined}>
      <Icon name={ICONS[status]} />
      {t.turnStatus[status]}
      {partial && (
        <span>{trace?.complete.value || trace?.lost.value ? t.turn.incomplete : t.turn.catchingUp}</span>
      )}
      {view?.startedAt && !partial && (
        <span>
          {running ? (
            <Stopwatch since={Date.parse(view.startedAt)} atLeastMs={view.elapsedMs} />
          ) : (
            duration(view.elapsedMs)
          )}
        </span>
      )}
    </b>
  );
}

function Badges({ trace, previous }: { trace: Trace; previous: Trace | undefined }) {
  const t = strings.value.turn;
  const { completion, run, provider, model } = turnOutcome({
    result: trace.result.value,
    trace: trace.raw.value,
    previous: previous?.result.value,
  });
  // Show only the reasons that can no longer change. For example, the reply may still arrive with the trace.
  const settled = (reason: string) =>
    reason === "simulated" || trace.complete.value || (isOver(trace) && reason !== "no_reply");
  const reasons = completion.reasons.filter(settled);
  const main = (["simulated", "not_completed"] as const).find((reason) => reasons.includes(reason));
  const source = [...new Set([provider, model])].filter(Boolean).join(" / ");
  return (
    <>
      {completion.live && (
        <Badge tone="good" title={completion.label}>
          {t.live} · {source}
        </Badge>
      )}
      {reasons.length > 0 && (
        <Badge tone="warn" title={source}>
          {[t.notLive, ...(main ? [main] : reasons).map((reason) => t.reasons[reason])].join(" · ")}
        </Badge>
      )}
      {run.kind !== "unknown" && (
        <Badge
          title={[t.runs[run.kind][1], run.runId, run.commandId, run.jobName].filter(Boolean).join("\n")}
        >
          {t.runs[run.kind][0]}
        </Badge>
      )}
    </>
  );
}

import { type Outcome, turnOutcome } from "../../core/index.ts";
import type { Trace } from "../../state/traces.ts";
import type { Turn } from "../../state/turns.ts";
import { useDesk } from "../context.ts";
import { Markdown } from "../markdown/Markdown.tsx";
import { Button, CopyButton } from "../parts/Button.tsx";
import { Icon } from "../parts/Icon.tsx";
import { Badge, FailureNotice, Notice, toneOf } from "../parts/Notice.tsx";
import { Stopwatch } from "../parts/Time.tsx";
import { TracePanel } from "../trace/TracePanel.tsx";
import { failureWords, words } from "../words/index.ts";
import { duration } from "../words/times.ts";
import { SentMessage } from "./Messages.tsx";

type Status = Outcome["status"];
type Props = { turn: Turn; previousId?: string | null; last: boolean; shared?: boolean };

const ICONS = {
  missing: "working",
  running: "working",
  completed: "done",
  failed: "failed",
  canceled: "blocked",
} as const;

export function TurnView({ turn, previousId, last, shared = false }: Props) {
  const { traces } = useDesk();
  const trace = traces.all.value.get(turn.traceId ?? "");
  const [prompt, ...steers] = turn.said;
  const saved = (Object.keys(ICONS) as Status[]).find((status) => status === turn.reply?.status);
  const status = trace?.outcome.value?.status ?? saved ?? (trace ? "missing" : "completed");
  const lost = trace?.lost.value;
  const unknown = shared && !trace?.outcome.value;
  return (
    <article class="turn" data-trace-id={turn.traceId} data-status={status}>
      {prompt && <SentMessage message={prompt} steer={false} />}
      {!unknown && (turn.traceId || turn.reply) && (
        <div class="turn-head">
          <TurnStatus status={status} trace={trace} />
          {trace && <Badges trace={trace} previous={traces.all.value.get(previousId ?? "")} />}
        </div>
      )}
      {turn.traceId && !(unknown && lost) && <TracePanel id={turn.traceId} trace={trace} startOpen={last} />}
      {steers.map((message) => (
        <SentMessage key={message.id} message={message} steer />
      ))}
      <Ending turn={turn} trace={trace} status={status} />
      {trace && lost && (
        <FailureNotice failure={lost} urgent>
          <Button look="small" icon="refresh" onClick={() => traces.reattach(trace)}>
            {lost.action === "reattach" ? words.value.turn.reattach : words.value.retry}
          </Button>
        </FailureNotice>
      )}
    </article>
  );
}

function TurnStatus({ status, trace }: { status: Status; trace: Trace | undefined }) {
  const view = trace?.view.value;
  const t = words.value;
  const running = ICONS[status] === "working";
  if (running && trace?.lost.value) {
    return (
      <b class="turn-status" data-tone="warn">
        <Icon name="help" />
        {t.turn.notFollowed}
      </b>
    );
  }
  return (
    <b class="turn-status" data-tone={toneOf(status)}>
      <Icon name={ICONS[status]} />
      {t.turnStatus[status]}
      {view?.startedAt && (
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
  const t = words.value.turn;
  const { completion, run, provider, model } = turnOutcome({
    result: trace.result.value,
    trace: trace.raw.value,
    previous: previous?.result.value,
  });
  // Before the end, only what can no longer change is a reason.
  const reasons = completion.reasons.filter((reason) => trace.whole.value || reason === "simulated");
  const why = (["simulated", "not_completed"] as const).find((main) => reasons.includes(main));
  const explained = (why ? [why] : reasons).map((reason) => t.reasons[reason]).join(" · ");
  const source = [...new Set([provider, model])].filter(Boolean).join(" / ");
  return (
    <>
      {trace.whole.value && completion.live && (
        <Badge tone="good" title={completion.label}>
          {t.live} · {source}
        </Badge>
      )}
      {reasons.length > 0 && (
        <Badge tone="warn" title={source}>
          {t.notLive} · {explained}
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

/** The reply or the failure: from the trace once it is here, else from the message that cloud-api saved. */
function Ending({ turn, trace, status }: { turn: Turn; trace: Trace | undefined; status: Status }) {
  const final = trace?.view.value?.rows.findLast((row) => row.kind === "final");
  const failure = trace?.outcome.value?.failure;
  const saved = turn.reply;
  if (status === "failed") {
    if (failure) return <FailureNotice failure={failure} />;
    const { code = "", message = saved?.text } = saved?.error ?? {};
    const title = failureWords("", code)?.[0] ?? words.value.turn.failed;
    return (
      <Notice tone="bad" title={title} code={code} detail={[code, message].filter(Boolean).join(": ")} />
    );
  }
  const kept = saved?.status === "running" ? undefined : saved?.text;
  const reply = status === "completed" && (final?.body ?? trace?.outcome.value?.reply ?? kept);
  if (!reply) return null;
  return (
    <div class="reply" data-row-id={final?.rowId} data-row-tone={final?.tone}>
      <Markdown text={reply} />
      <div class="reply-actions">
        <CopyButton text={reply} label={words.value.turn.copyReply} />
      </div>
    </div>
  );
}

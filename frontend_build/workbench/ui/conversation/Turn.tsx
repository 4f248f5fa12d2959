import { useEffect, useRef } from "preact/hooks";
import type { Message } from "../../api/shapes.ts";
import { hasEnded, turnStatus } from "../../core/wire.ts";
import type { Trace } from "../../state/traces.ts";
import type { Turn } from "../../state/turns.ts";
import { useUserState } from "../context.ts";
import { failureAdvice, failureDetail, strings } from "../i18n/index.ts";
import { Markdown } from "../markdown/Markdown.tsx";
import { Button } from "../parts/Button.tsx";
import { FailureNotice, Notice } from "../parts/Notice.tsx";
import { Clock } from "../parts/Time.tsx";
import { TracePanel } from "../trace/TracePanel.tsx";
import { TurnFoot } from "./TurnFoot.tsx";
import { Steers, UserMessage } from "./UserMessage.tsx";

type Props = { turn: Turn; previousId?: string | null; last: boolean; shared?: boolean };

/** Renders a turn from its trace once that has loaded, and from its saved messages until then. */
export function TurnView({ turn, previousId, last, shared = false }: Props) {
  const { traces } = useUserState();
  const trace = traces.all.value.get(turn.traceId ?? "");
  const outcome = trace?.outcome.value;
  const prompt =
    turn.prompt?.text ??
    outcome?.prompt ??
    trace?.view.value?.rows.find((row) => row.kind === "prompt")?.body;
  const saved = turnStatus(turn.reply?.status);
  const status =
    [outcome?.status ?? null, saved].find(hasEnded) ??
    outcome?.status ??
    saved ??
    (turn.traceId ? "missing" : "completed");
  const final = trace?.view.value?.rows.findLast((row) => row.kind === "final");
  // While a turn runs, its saved reply is a placeholder.
  const kept = saved === "running" ? null : turn.reply?.text;
  const reply = (status === "completed" && (final?.body ?? outcome?.reply ?? kept)) || null;
  const lost = trace?.lost.value;
  const unknown = shared && !outcome;
  const element = useLoadWhenSeen(turn.traceId, saved === "completed" ? !!kept : hasEnded(saved));
  return (
    <article ref={element} class="turn" data-trace-id={turn.traceId} data-status={status}>
      {prompt && (
        <UserMessage text={prompt} steer={false}>
          <Clock at={turn.prompt?.createdAt ?? trace?.view.value?.startedAt ?? null} />
        </UserMessage>
      )}
      {!prompt && outcome && !shared && <p class="said faint">{strings.value.turn.noPrompt}</p>}
      {turn.traceId && !(unknown && lost) && <TracePanel id={turn.traceId} trace={trace} startOpen={last} />}
      <Steers messages={turn.steers} running={!hasEnded(status)} />
      {reply && (
        <div class="reply" data-row-id={final?.rowId} data-row-tone={final?.tone}>
          <Markdown text={reply} />
        </div>
      )}
      {status === "failed" && <TurnFailure trace={trace} saved={turn.reply} />}
      {trace && lost && (
        <FailureNotice failure={lost} urgent>
          <Button look="small" icon="refresh" onClick={() => traces.reattach(trace)}>
            {lost.action === "reattach" ? strings.value.turn.reattach : strings.value.retry}
          </Button>
        </FailureNotice>
      )}
      {!unknown && (turn.traceId || turn.reply) && (
        <TurnFoot
          status={status}
          trace={trace}
          previous={traces.all.value.get(previousId ?? "")}
          reply={reply}
          prompt={shared ? undefined : prompt}
        />
      )}
    </article>
  );
}

/** Loads a turn's result or trace only when the turn is scrolled into view. */
function useLoadWhenSeen(traceId: string | null, settled: boolean) {
  const { traces } = useUserState();
  const element = useRef<HTMLElement>(null);
  useEffect(() => {
    if (!traceId || !element.current) return;
    const observer = new IntersectionObserver((changes) => {
      if (changes.some((change) => change.isIntersecting))
        void (settled ? traces.fetchResult : traces.follow)(traceId);
    });
    observer.observe(element.current);
    return () => observer.disconnect();
  }, [traces, traceId, settled]);
  return element;
}

function TurnFailure({ trace, saved }: { trace: Trace | undefined; saved: Message | undefined }) {
  const failure = trace?.outcome.value?.failure;
  if (failure) return <FailureNotice failure={failure} />;
  const { code = "", message = saved?.text ?? "" } = saved?.error ?? {};
  const title = failureAdvice("", code)?.[0] ?? strings.value.turn.failed;
  return <Notice tone="bad" title={title} code={code} detail={failureDetail({ code, message })} />;
}

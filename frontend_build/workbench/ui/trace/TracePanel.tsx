import { useSignal } from "@preact/signals";
import type { TraceRows } from "../../core/index.ts";
import { traceCommand } from "../../state/commands.ts";
import { FILTERS, type Filter, findRows } from "../../state/search.ts";
import type { Trace } from "../../state/traces.ts";
import { focusSoon } from "../browser/layout.ts";
import { shareableUrl } from "../browser/location.ts";
import { downloadJson } from "../browser/transfer.ts";
import { useUserState } from "../context.ts";
import { following } from "../conversation/Transcript.tsx";
import { strings } from "../i18n/index.ts";
import { Badge } from "../parts/Badge.tsx";
import { Button, CopyButton, IconButton } from "../parts/Button.tsx";
import { isComposing, Search, Segments } from "../parts/Fields.tsx";
import { Icon } from "../parts/Icon.tsx";
import { shownText } from "./Rows.tsx";
import { RowWindow } from "./RowWindow.tsx";
import { Timeline } from "./Timeline.tsx";
import { useMatches } from "./useMatches.ts";

type Props = { id: string; trace: Trace | undefined; startOpen: boolean };

/** An older turn's trace can be megabytes, so it is fetched only when it is opened. */
export function TracePanel({ id, trace, startOpen }: Props) {
  const { traces } = useUserState();
  const open = useSignal(startOpen);
  const t = strings.value.trace;
  const view = trace?.view.value;
  const tools = view?.rows.filter(FILTERS.tools) ?? [];
  const failed = tools.filter(FILTERS.problems).length;

  function show(shown: boolean): void {
    open.value = shown;
    traces.follow(id);
  }

  /**
   * Opens the trace and focuses its search box. The sticky header stays in view, but the box may be far
   * above.
   */
  function find(): void {
    if (!open.value) following.value = false;
    show(true);
    focusSoon(`search-${id}`);
  }

  return (
    <div class="trace">
      <div class="trace-head">
        <button
          type="button"
          class="trace-toggle"
          aria-expanded={open.value}
          onClick={() => show(!open.value)}
        >
          <Icon name="chevron" />
          <b>{t.title}</b>
          {view && <span class="faint clip">{t.summary(tools.length, view.sourceEventCount)}</span>}
          {failed > 0 && <Badge tone="bad">{t.failedTools(failed)}</Badge>}
        </button>
        <IconButton look="small" icon="search" label={t.find} onClick={find} />
        <CopyButton icon="link" label={t.copyLink} text={shareableUrl({ trace: id })} />
        <CopyButton icon="terminal" look="small wide-only" label={t.copyCommand} text={traceCommand(id)} />
        {trace && view && (
          <IconButton
            look="small"
            icon="download"
            label={t.download}
            onClick={() => downloadJson(id, trace.raw.peek())}
          />
        )}
      </div>
      {view && <Timeline view={view} />}
      {open.value && trace && view && <TraceBody trace={trace} view={view} />}
      {open.value && !view && (
        <p class="trace-body faint">
          {trace?.complete.value || trace?.lost.value?.httpStatus === 404 ? t.unavailable : t.waiting}
        </p>
      )}
    </div>
  );
}

function TraceBody({ trace, view }: { trace: Trace; view: TraceRows }) {
  const query = useSignal("");
  const filter = useSignal<Filter>("all");
  const t = strings.value.trace;
  const sought = query.value.trim();
  const narrowed = filter.value !== "all" || sought !== "";
  // The prompt is already shown above the trace and the reply below it, so list their rows only in a search
  // or filter.
  const rows = findRows(view.rows, filter.value, sought, shownText).filter(
    (row) => narrowed || (row.kind !== "final" && row.kind !== "prompt"),
  );
  const dropped = view.warnings.find((warning) => warning.kind === "events_dropped")?.count;
  const { bar, step } = useMatches(sought, filter.value, rows.length > 0, view.status === "running");

  function stepOnEnter(event: KeyboardEvent): void {
    if (event.key === "Enter" && !isComposing(event) && event.target instanceof HTMLInputElement)
      step(event.shiftKey ? -1 : 1);
  }

  return (
    <>
      <search ref={bar} class="trace-tools cluster" data-narrowed={narrowed} onKeyDown={stepOnEnter}>
        <div class="trace-search">
          <Search id={`search-${trace.id}`} query={query} label={t.search} />
          {sought && (
            <>
              <IconButton look="small upward" icon="down" label={t.previousMatch} onClick={() => step(-1)} />
              <IconButton look="small" icon="down" label={t.nextMatch} onClick={() => step(1)} />
            </>
          )}
        </div>
        <Segments
          label={t.filter}
          options={t.filters}
          value={filter.value}
          onChange={(next) => (filter.value = next)}
        />
        <Button
          look="quiet small"
          icon="eye"
          title={t.noiseHint}
          aria-pressed={trace.withNoise.value}
          data-noise-count={view.noiseEventCount}
          onClick={() => (trace.withNoise.value = !trace.withNoise.value)}
        >
          {t.noise(view.noiseEventCount)}
        </Button>
      </search>
      <div class="trace-body">
        {dropped && <p class="faint">{t.dropped(dropped)}</p>}
        <RowWindow
          key={`${filter.value} ${sought} ${trace.withNoise.value}`}
          rows={rows}
          query={sought}
          foldSetUp={!narrowed && !trace.withNoise.value}
        />
        {rows.length === 0 && <p class="faint">{narrowed ? t.noMatch : t.waiting}</p>}
        {trace.withNoise.value && view.repeatCount > 0 && <p class="faint">{t.repeats(view.repeatCount)}</p>}
      </div>
    </>
  );
}

import { useSignal } from "@preact/signals";
import { useRef } from "preact/hooks";
import type { Row } from "../../core/index.ts";
import { following } from "../conversation/Transcript.tsx";
import { strings } from "../i18n/index.ts";
import { Button } from "../parts/Button.tsx";
import { Icon } from "../parts/Icon.tsx";
import { RowView } from "./Rows.tsx";

/**
 * How many rows are rendered at first. A trace may have thousands; "Show earlier" and the search reach the
 * rest.
 */
const PAGE = 80;
/** A search renders fewer rows, because they are unfolded and are rendered again on each key press. */
const FOUND_PAGE = 12;

type Props = { rows: readonly Row[]; query: string; foldSetUp: boolean };

/**
 * Renders the newest rows. Old rows are removed only while the user is at the end, so that the text being
 * read does not move.
 */
export function RowWindow({ rows, query, foldSetUp }: Props) {
  const firstSeq = useRef<number | null>(null);
  const unfolded = useSignal(0);
  const page = query ? FOUND_PAGE : PAGE;
  const from = firstSeq.current;
  let first = from === null ? -1 : rows.findIndex((row) => row.seq >= from);
  if (first < 0 || (following.peek() && unfolded.value === 0 && rows.length - first > 2 * page)) {
    first = rows.length > 1.5 * page ? rows.length - page : 0;
    // If all rows are shown, use 0, so that a row that is later inserted before the first one is shown too.
    firstSeq.current = first > 0 ? (rows[first]?.seq ?? 0) : 0;
  }
  const start = Math.max(0, first - unfolded.value);
  const folded = foldSetUp && start === 0 ? setUpLength(rows) : 0;
  return (
    <>
      {start > 0 && (
        <Button look="quiet small" data-unfolds onClick={() => (unfolded.value += 4 * page)}>
          {strings.value.showEarlier(start)}
        </Button>
      )}
      <ol class="rows plain-list">
        {folded > 0 && <SetUp rows={rows.slice(0, folded)} />}
        {rows.slice(start + folded).map((row) => (
          <RowView key={row.rowId} row={row} query={query} />
        ))}
      </ol>
    </>
  );
}

/**
 * The number of set-up rows before the agent's first message or command. It is 0, so nothing is folded, if
 * the agent has not begun or a step failed.
 */
function setUpLength(rows: readonly Row[]): number {
  const end = rows.findIndex(({ kind }) => !["request", "setup", "event"].includes(kind));
  return end > 1 && ["assistant", "tool"].includes(rows[end]?.kind ?? "") ? end : 0;
}

function SetUp({ rows }: { rows: readonly Row[] }) {
  return (
    <li>
      <details class="set-up">
        <summary class="row-event" data-unfolds>
          <Icon name="chevron" />
          <b>{strings.value.trace.phases.setup}</b>
          {strings.value.trace.steps(rows.length)}
        </summary>
        <ol class="rows plain-list">
          {rows.map((row) => (
            <RowView key={row.rowId} row={row} query="" />
          ))}
        </ol>
      </details>
    </li>
  );
}

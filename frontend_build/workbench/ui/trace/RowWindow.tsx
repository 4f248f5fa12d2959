import { useSignal } from "@preact/signals";
import { useRef } from "preact/hooks";
import type { Row } from "../../core/index.ts";
import { following } from "../conversation/Transcript.tsx";
import { strings } from "../i18n/index.ts";
import { Button } from "../parts/Button.tsx";
import { Icon } from "../parts/Icon.tsx";
import { RowView } from "./Rows.tsx";

/** How many rows are drawn at first. A trace may have thousands, and the rest are one click or search away. */
const PAGE = 80;
/** Fewer in a search, whose rows come unfolded and are drawn anew at each key. */
const FOUND_PAGE = 12;

type Props = { rows: readonly Row[]; query: string; foldSetUp: boolean };

/** The newest rows. Old ones leave only while the reader is at the end, so nothing moves under them. */
export function RowWindow({ rows, query, foldSetUp }: Props) {
  const firstSeq = useRef<number | null>(null);
  const unfolded = useSignal(0);
  const page = query ? FOUND_PAGE : PAGE;
  const from = firstSeq.current;
  let first = from === null ? -1 : rows.findIndex((row) => row.seq >= from);
  if (first < 0 || (following.peek() && unfolded.value === 0 && rows.length - first > 2 * page)) {
    first = rows.length > 1.5 * page ? rows.length - page : 0;
    // With every row on screen, one that later takes an earlier place is on screen too.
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

/** The steps before the agent's first word or command. While it has not begun, or if one failed, none fold. */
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

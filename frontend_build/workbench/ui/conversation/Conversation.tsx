import { useSignal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import { groupTurns } from "../../state/turns.ts";
import { useDesk } from "../context.ts";
import { Button } from "../parts/Button.tsx";
import { FailureNotice } from "../parts/Notice.tsx";
import { words } from "../words/index.ts";
import { OutgoingMessage, SavedFailure } from "./Messages.tsx";
import { Transcript } from "./Transcript.tsx";
import { TurnView } from "./Turn.tsx";
import { Welcome } from "./Welcome.tsx";

const PAGE = 30;

export function Conversation() {
  const { workspace } = useDesk();
  const current = workspace.current.value;
  const failure = current ? null : workspace.failure.value;
  return (
    <Transcript key={current?.sessionId}>
      {current ? (
        <Entries />
      ) : (
        failure && <FailureNotice failure={failure} heading={words.value.workspaceFailed} />
      )}
    </Transcript>
  );
}

function Entries() {
  const { entries, outgoing, lastTurn } = useDesk();
  const first = useSignal(Math.max(0, entries.peek().length - PAGE));
  const waiting = outgoing.value;
  if (entries.value.length + waiting.length === 0) return <Welcome />;
  const turns = entries.value.filter((entry) => entry.type === "turn");
  return (
    <>
      {first.value > 0 && (
        <Button look="quiet" data-unfolds onClick={() => (first.value = Math.max(0, first.value - PAGE))}>
          {words.value.showEarlier(first.value)}
        </Button>
      )}
      {entries.value.slice(first.value).map((entry) =>
        entry.type === "turn" ? (
          <TurnView
            key={entry.key}
            turn={entry}
            previousId={turns[turns.indexOf(entry) - 1]?.traceId}
            last={entry === lastTurn.value}
          />
        ) : (
          // While the message itself is still here, it shows its own failure.
          !waiting.some(({ id }) => entry.key.endsWith(id)) && (
            <SavedFailure key={entry.key} message={entry.message} />
          )
        ),
      )}
      {waiting.map((item) => (
        <OutgoingMessage key={item.id} item={item} />
      ))}
    </>
  );
}

/** One trace, by its address. Looking at it selects nothing. */
export function SharedTrace({ id }: { id: string }) {
  const { traces, entries } = useDesk();
  useLayoutEffect(() => traces.show(id), [traces, id]);
  const turn = [...entries.value, ...groupTurns([], id)].find((entry) => entry.key === id);
  return (
    <Transcript fromEnd={false}>{turn?.type === "turn" && <TurnView turn={turn} last shared />}</Transcript>
  );
}

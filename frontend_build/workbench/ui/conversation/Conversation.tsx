import { useSignal } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import { groupTurns } from "../../state/turns.ts";
import { useUserState } from "../context.ts";
import { strings } from "../i18n/index.ts";
import { Button } from "../parts/Button.tsx";
import { FailureNotice } from "../parts/Notice.tsx";
import { OutgoingMessage, SavedFailure } from "./Messages.tsx";
import { Transcript } from "./Transcript.tsx";
import { TurnView } from "./Turn.tsx";
import { Welcome } from "./Welcome.tsx";

const PAGE = 30;

export function Conversation() {
  const { shownSessionId, workspace, conversation } = useUserState();
  const loaded =
    shownSessionId.value === null ? workspace.current.value !== null : conversation.value !== undefined;
  return (
    <Transcript key={shownSessionId.value}>
      {loaded ? <Entries /> : <NotLoaded />}
      <Outgoing />
    </Transcript>
  );
}

function NotLoaded() {
  const { shownSessionId, workspace } = useUserState();
  const t = strings.value;
  const failure = workspace.failureOf(shownSessionId.value);
  if (!failure) return <p class="faint">{t.loading}</p>;
  return (
    <FailureNotice
      failure={failure}
      heading={shownSessionId.value ? t.sessions.notLoaded : t.workspaceFailed}
    />
  );
}

function Outgoing() {
  const { outgoing, editing } = useUserState().composer;
  const waiting = outgoing.value.filter(
    (message) => message !== editing.value && message.state !== "confirmed",
  );
  return (
    <>
      {waiting.map((message) => (
        <OutgoingMessage key={message.id} message={message} />
      ))}
    </>
  );
}

function Entries() {
  const { entries, composer, lastTurn, localOnly } = useUserState();
  const first = useSignal(Math.max(0, entries.peek().length - PAGE));
  const waiting = composer.outgoing.value;
  if (entries.value.length + waiting.length === 0) return <Welcome />;
  const turns = entries.value.filter((entry) => entry.type === "turn");
  return (
    <>
      {first.value > 0 && (
        <Button look="quiet" data-unfolds onClick={() => (first.value = Math.max(0, first.value - PAGE))}>
          {strings.value.showEarlier(first.value)}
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
          // Hide the note while its message is still in the outbox, which shows the failure itself.
          !waiting.some(({ id }) => entry.key.endsWith(id)) && (
            <SavedFailure key={entry.key} message={entry.message} />
          )
        ),
      )}
      {localOnly.value && (
        <p class="faint" data-only-here>
          {strings.value.localOnly}
        </p>
      )}
    </>
  );
}

/** Shows the trace that the URL names, without changing the selected session. */
export function SharedTrace({ id }: { id: string }) {
  const { traces, entries } = useUserState();
  useLayoutEffect(() => traces.show(id), [traces, id]);
  const turn = [...entries.value, ...groupTurns([], id)].find((entry) => entry.key === id);
  return (
    <Transcript fromEnd={false}>{turn?.type === "turn" && <TurnView turn={turn} last shared />}</Transcript>
  );
}

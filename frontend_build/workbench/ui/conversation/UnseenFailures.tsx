import type { Write } from "../../state/writes.ts";
import { setPanel } from "../browser/location.ts";
import { usePane, useUserState } from "../context.ts";
import { shortTitle, strings } from "../i18n/index.ts";
import { Button } from "../parts/Button.tsx";
import { FailureNotice, markSeen, wasSeen } from "../parts/Notice.tsx";

/**
 * Reports cancels, jobs and key changes that failed after the user had left the view that shows their errors.
 */
export function UnseenFailures() {
  const { cancels, pods, keys, workspace, select } = useUserState();
  const pane = usePane("pods");
  const t = strings.value;

  function showPod(podId: string): void {
    pods.openId.value = podId;
    pane.setOpen(true);
  }

  return (
    <>
      {cancels.items.value.map((write) => (
        <Unseen
          key={write.id}
          write={write}
          headings={[t.during.cancel, t.composer.cancelUnknown]}
          place={shortTitle(workspace.listed(write.intent.sessionId))}
          show={() => void select(write.intent.sessionId)}
        />
      ))}
      {pods.writes.items.value.map((write) => (
        <Unseen
          key={write.id}
          write={write}
          headings={[t.during.job, t.pods.jobUnknown]}
          place={pods.list.value?.find(({ id }) => id === write.intent.podId)?.name ?? write.intent.podId}
          show={() => showPod(write.intent.podId)}
        />
      ))}
      {keys.writes.items.value.map((write) => (
        <Unseen
          key={write.id}
          write={write}
          headings={[t.during[write.intent.action], t.keys.unknown[write.intent.action]]}
          place={t.panels.keys}
          show={() => setPanel("keys")}
        />
      ))}
    </>
  );
}

type Props = {
  write: Write<unknown>;
  headings: [refused: string, unknown: string];
  place: string;
  show(): void;
};

function Unseen({ write: { state, failure }, headings: [refused, unknown], place, show }: Props) {
  const t = strings.value;
  if (!failure || wasSeen(failure)) return null;
  const heading = t.inPlace(state === "refused" ? refused : unknown, place);
  return (
    <FailureNotice failure={failure} heading={heading} text="" urgent>
      <Button
        look="small"
        onClick={() => {
          markSeen(failure);
          show();
        }}
      >
        {t.show}
      </Button>
      <Button look="small" onClick={() => markSeen(failure)}>
        {t.dismiss}
      </Button>
    </FailureNotice>
  );
}

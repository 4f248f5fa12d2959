import { EDIT_BLOCKED } from "../../state/composer.ts";
import { ID_CONFLICT } from "../../state/outbox.ts";
import { focusSoon } from "../browser/layout.ts";
import { useUserState } from "../context.ts";
import { strings } from "../i18n/index.ts";
import { Button } from "../parts/Button.tsx";
import { Notice } from "../parts/Notice.tsx";

export const isAboutEdit = (code: string | false) => code === EDIT_BLOCKED || code === ID_CONFLICT;

/**
 * Shown while the composer holds an edit of an unconfirmed message. `tried`: a send has just been refused
 * because of the edit.
 */
export function EditNotice({ tried }: { tried: boolean }) {
  const { composer, outbox } = useUserState();
  const t = strings.value;
  const original = composer.editing.value;
  const [arrived, blank] = [composer.originalArrived.value, composer.blank.value];
  if (!original && !arrived) return null;
  const kind = arrived ? "arrived" : composer.editBlocked.value && !blank ? "blocked" : "editing";
  const [title, text] = t.edits[kind];
  const refused = tried && kind !== "editing";
  const action = (label: string, act: () => void) => (
    <Button
      look="small"
      onClick={() => {
        act();
        focusSoon("command-input");
      }}
    >
      {label}
    </Button>
  );
  return (
    <Notice
      tone={refused || arrived ? "warn" : "plain"}
      title={refused ? t.join(t.during.send, title) : title}
      text={text}
      code={`edit_${kind}`}
      urgent={refused || arrived}
    >
      {arrived && action(t.edits.keepAsNew, composer.keepAsNew)}
      {blank && action(t.edits.stop, composer.stopEditing)}
      {kind === "blocked" &&
        original?.missing &&
        action(t.edits.discardOriginal, () => outbox.discard(original))}
    </Notice>
  );
}

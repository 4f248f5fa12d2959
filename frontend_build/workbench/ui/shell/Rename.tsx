import { useSignal } from "@preact/signals";
import type { Session } from "../../api/shapes.ts";
import { useUserState } from "../context.ts";
import { strings } from "../i18n/index.ts";
import { Button, IconButton } from "../parts/Button.tsx";
import { Dialog } from "../parts/Dialog.tsx";
import { submitHandler } from "../parts/Fields.tsx";
import { WriteNotice } from "../parts/Notice.tsx";
import { useWrites } from "../parts/useWrites.ts";

const MAX_TITLE = 200;

export function RenameButton({ session }: { session: Session }) {
  // The dialog keeps the session that it was opened on, even if the CLI selects another meanwhile.
  const renaming = useSignal<Session | null>(null);
  return (
    <>
      <IconButton
        icon="edit"
        label={strings.value.sessions.rename}
        onClick={() => (renaming.value = session)}
      />
      {renaming.value && <Rename session={renaming.value} onClose={() => (renaming.value = null)} />}
    </>
  );
}

function Rename({ session, onClose }: { session: Session; onClose(): void }) {
  const { write, start } = useWrites(useUserState().sessions.renames);
  const t = strings.value;
  const save = submitHandler(async (field) => {
    if (await start({ sessionId: session.id, title: field("title").trim() })) onClose();
  });
  return (
    <Dialog title={t.sessions.rename} onClose={onClose}>
      <form class="stack" method="post" onSubmit={save}>
        <input
          class="input"
          name="title"
          aria-label={t.sessions.name}
          defaultValue={session.title ?? ""}
          required
          pattern=".*\S.*"
          maxLength={MAX_TITLE}
          autocomplete="off"
          data-focus
          onFocus={(event) => event.currentTarget.select()}
        />
        {write && <WriteNotice write={write} refused={t.during.rename} />}
        <div class="dialog-actions">
          <Button onClick={onClose}>{t.cancel}</Button>
          <Button type="submit" look="solid" aria-busy={write?.state === "sending"}>
            {t.save}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}

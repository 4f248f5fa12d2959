import type { Profile } from "../../api/shapes.ts";
import { choosingProfile, focusSoon } from "../browser/layout.ts";
import { navigate } from "../browser/location.ts";
import { useUserState, useWorkbench } from "../context.ts";
import { strings } from "../i18n/index.ts";
import { Badge } from "../parts/Badge.tsx";
import { Button } from "../parts/Button.tsx";
import { Dialog } from "../parts/Dialog.tsx";
import { submitHandler } from "../parts/Fields.tsx";
import { WriteNotice } from "../parts/Notice.tsx";
import { useFetchOnce } from "../parts/useFetchOnce.ts";
import { useWrites } from "../parts/useWrites.ts";

function close(): void {
  choosingProfile.value = false;
}

export function NewSession() {
  const userState = useUserState();
  const { apiClient } = useWorkbench();
  const profileList = useFetchOnce(apiClient.cloud.profiles);
  const { write, start } = useWrites(userState.sessions.creations);
  const t = strings.value;
  const profiles = profileList?.ok ? profileList.value.profiles : [];
  const current = userState.policy.value.providerProfile;
  const wanted = [current, profileList?.ok && profileList.value.preferred, profiles[0]?.id];
  const initial = wanted.find((id) => profiles.some((profile) => profile.id === id));

  const create = submitHandler(async (field) => {
    if (!(await start({ profile: field("profile").trim() || null }))) return;
    close();
    navigate({ trace: null });
    focusSoon("command-input");
  });

  return (
    <Dialog title={t.sessions.create} onClose={close}>
      <form class="stack" method="post" onSubmit={create}>
        {profileList === null ? (
          <p class="faint">{t.loading}</p>
        ) : profiles.length > 0 ? (
          <fieldset class="choices stack">
            <legend>{t.sessions.profile}</legend>
            {profiles.map((profile) => (
              <Choice key={profile.id} profile={profile} initial={profile.id === initial} />
            ))}
          </fieldset>
        ) : (
          // A profile is a free string, so it can be typed where cloud-api lists none.
          <label class="field">
            <span>{t.sessions.profile}</span>
            <input
              class="input"
              name="profile"
              defaultValue={current ?? ""}
              placeholder={t.sessions.anyProfile}
            />
            {apiClient.lacks("profiles") && <span class="faint">{t.sessions.noProfiles}</span>}
          </label>
        )}
        <p class="faint">{t.sessions.profileHint}</p>
        {write && <WriteNotice write={write} refused={t.during.create} />}
        <div class="dialog-actions">
          <Button onClick={close}>{t.cancel}</Button>
          <Button type="submit" look="solid" data-focus aria-busy={write?.state === "sending"}>
            {t.sessions.confirm}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}

function Choice({ profile, initial }: { profile: Profile; initial: boolean }) {
  return (
    <label class="check choice">
      <input type="radio" name="profile" value={profile.id} defaultChecked={initial} />
      <span class="grow">
        <b>{profile.label}</b>
        <span class="faint">{[...new Set([profile.id, profile.model])].filter(Boolean).join(" · ")}</span>
      </span>
      <span>{!profile.live && <Badge tone="warn">{strings.value.turn.notLive}</Badge>}</span>
    </label>
  );
}

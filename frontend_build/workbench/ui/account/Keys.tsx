import { useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { NO_ROUTE } from "../../state/dialect.ts";
import type { KeyView, KeyWrite } from "../../state/keys.ts";
import { useUserState } from "../context.ts";
import { strings } from "../i18n/index.ts";
import { dateTime } from "../i18n/times.ts";
import { Badge } from "../parts/Badge.tsx";
import { Button, CopyButton, IconButton } from "../parts/Button.tsx";
import { Confirm } from "../parts/Dialog.tsx";
import { submitHandler } from "../parts/Fields.tsx";
import { FailureNotice, WriteNotice } from "../parts/Notice.tsx";

export function Keys() {
  const { keys } = useUserState();
  const t = strings.value.keys;
  const [list, failure, creations] = [keys.keys.value, keys.failure.value, keys.writesTo("")];
  useEffect(keys.watch, [keys]);
  const create = submitHandler(async (field, form) => {
    const name = field("name");
    // Clear the form only if it is unchanged: during a slow request, the user may have typed the next name.
    if (
      (await keys.change({ action: "create", name: name.trim() })) &&
      new FormData(form).get("name") === name
    )
      form.reset();
  });
  if (failure?.code === NO_ROUTE)
    return <FailureNotice failure={failure} heading={strings.value.panels.keys} />;
  return (
    <section class="stack">
      <p class="faint">{t.intro}</p>
      <form class="cluster" method="post" onSubmit={create}>
        <input
          class="input grow"
          name="name"
          aria-label={t.name}
          placeholder={t.name}
          autocomplete="off"
          required
        />
        <Button type="submit" icon="plus" look="solid" aria-busy={creations.some(isSending)}>
          {t.create}
        </Button>
      </form>
      {creations.map((write) => (
        <KeyNotice key={write.id} write={write} />
      ))}
      {failure && (
        <FailureNotice
          failure={failure}
          heading={list ? strings.value.outOfDate : t.notListed}
          text={strings.value.tryingAgain}
        />
      )}
      {!list && !failure && <p class="faint">{strings.value.loading}</p>}
      <ul class="plain-list stack">
        {list?.map((key) => (
          <KeyCard key={key.id} apiKey={key} />
        ))}
      </ul>
    </section>
  );
}

const isSending = ({ state }: KeyWrite) => state === "sending";

function KeyNotice({ write }: { write: KeyWrite }) {
  const { keys } = useUserState();
  const t = strings.value;
  const { intent, state } = write;
  return (
    <WriteNotice write={write} refused={t.during[intent.action]} unknown={t.keys.unknown[intent.action]}>
      {state === "unknown" && (
        <Button look="small" icon="refresh" onClick={() => keys.change(intent)}>
          {t.writes.again}
        </Button>
      )}
      <Button look="small" onClick={() => keys.writes.discard(write)}>
        {t.dismiss}
      </Button>
    </WriteNotice>
  );
}

function KeyCard({ apiKey: key }: { apiKey: KeyView }) {
  const { keys } = useUserState();
  const card = useRef<HTMLLIElement>(null);
  const revealed = useSignal(false);
  const asking = useSignal<"revoke" | "regenerate" | null>(null);
  const t = strings.value.keys;
  const name = key.isDefault ? t.isDefault : key.name;
  const action = asking.value;
  const { secret } = key;
  const writes = keys.writesTo(key.id);
  const choices = key.isDefault ? (["regenerate"] as const) : (["regenerate", "revoke"] as const);
  const underWay = (choice: string) =>
    writes.some((write) => isSending(write) && write.intent.action === choice);
  const needsAttention =
    (!key.isDefault && secret) || key.secretLost || writes.findLast((write) => write.failure)?.failure;
  useLayoutEffect(() => {
    if (needsAttention) card.current?.scrollIntoView({ block: "nearest" });
  }, [needsAttention]);
  return (
    <li ref={card} class="card key" data-key={key.name}>
      <div class="cluster">
        <b class="clip">{name}</b>
        {key.revoked && <Badge>{t.revoked}</Badge>}
        <span class="faint grow clip">{key.createdAt !== null && dateTime(key.createdAt)}</span>
        {(key.revoked ? [] : choices).map((choice) => (
          <Button
            key={choice}
            look="small"
            aria-busy={underWay(choice)}
            onClick={() => (asking.value = choice)}
          >
            {underWay(choice) ? t[choice].underWay : t[choice].action}
          </Button>
        ))}
      </div>
      <div class="key-secret">
        <code class="grow verbatim">{revealed.value && secret ? secret : `${key.prefix}••••••••••••`}</code>
        {secret && (
          <>
            <IconButton
              look="small"
              icon="eye"
              label={t.reveal}
              aria-pressed={revealed.value}
              onClick={() => (revealed.value = !revealed.value)}
            />
            <CopyButton text={secret} label={t.copy} />
          </>
        )}
      </div>
      {secret && !key.isDefault && <p class="caution">{t.onlyOnce}</p>}
      {key.secretLost && <p class="caution">{t.secretLost}</p>}
      {writes.map((write) => (
        <KeyNotice key={write.id} write={write} />
      ))}
      {action && (
        <Confirm
          title={t[action].title(name)}
          action={t[action].action}
          onClose={() => (asking.value = null)}
          onConfirm={() => keys.change({ action, keyId: key.id })}
        >
          <p>{t.stopsWorking}</p>
        </Confirm>
      )}
    </li>
  );
}

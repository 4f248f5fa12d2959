import { useSignal } from "@preact/signals";
import { useState } from "preact/hooks";
import type { ApiKey } from "../../api/shapes.ts";
import { type Keys as KeyState, openKeys } from "../../state/keys.ts";
import { useWorkbench } from "../context.ts";
import { Badge } from "../parts/Badge.tsx";
import { Button, CopyButton, IconButton } from "../parts/Button.tsx";
import { Confirm } from "../parts/Dialog.tsx";
import { submitted } from "../parts/Fields.tsx";
import { FailureNotice } from "../parts/Notice.tsx";
import { words } from "../words/index.ts";
import { dateTime } from "../words/times.ts";

export function Keys() {
  const { link } = useWorkbench();
  const [keys] = useState(() => openKeys(link.cloud));
  const t = words.value.keys;
  const create = submitted(async (field, form) => {
    if (await keys.create(field("name").trim())) form.reset();
  });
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
        <Button type="submit" icon="plus" look="solid">
          {t.create}
        </Button>
      </form>
      {keys.failure.value && <FailureNotice failure={keys.failure.value} urgent />}
      <ul class="plain-list stack">
        {keys.list.value?.map((key) => (
          <KeyCard key={key.id} apiKey={key} keys={keys} />
        ))}
      </ul>
    </section>
  );
}

function KeyCard({ apiKey: key, keys }: { apiKey: ApiKey; keys: KeyState }) {
  const revealed = useSignal(false);
  const asking = useSignal<"revoke" | "regenerate" | null>(null);
  const t = words.value.keys;
  const name = key.isDefault ? t.isDefault : key.name;
  const action = asking.value;
  const secret = key.revoked ? null : key.secret;
  return (
    <li class="card key" data-key={key.name}>
      <div class="cluster">
        <b class="clip">{name}</b>
        {key.revoked && <Badge>{t.revoked}</Badge>}
        <span class="faint grow clip">{key.createdAt !== null && dateTime(key.createdAt)}</span>
        {(key.revoked
          ? []
          : key.isDefault
            ? (["regenerate"] as const)
            : (["regenerate", "revoke"] as const)
        ).map((choice) => (
          <Button key={choice} look="small" onClick={() => (asking.value = choice)}>
            {t[choice].action}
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
      {action && (
        <Confirm
          title={t[action].title(name)}
          action={t[action].action}
          onClose={() => (asking.value = null)}
          onConfirm={() => keys[action](key.id)}
        >
          <p>{t.stopsWorking}</p>
        </Confirm>
      )}
    </li>
  );
}

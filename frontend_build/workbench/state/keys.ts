/** The user's API keys. A secret is kept only in memory, and only until the panel that shows it is closed. */

import { computed, signal } from "@preact/signals";
import type { Cloud } from "../api/cloud.ts";
import type { ApiKey } from "../api/shapes.ts";
import type { Platform } from "./platform.ts";
import { createResource } from "./resource.ts";
import { createWrites, findOpen, isOpen, type Write } from "./writes.ts";

export type KeyChange = Readonly<
  { action: "create"; name: string } | { action: "revoke" | "regenerate"; keyId: string }
>;
export type KeyWrite = Write<KeyChange, ApiKey>;
export type KeyView = ApiKey &
  Readonly<{
    /** This tab created or regenerated the key, and the response with its secret was lost. */ secretLost: boolean;
  }>;

const PAUSE_MS = 5000;

const subject = (change: KeyChange) => (change.action === "create" ? "" : change.keyId);

export function openKeys(platform: Platform, cloud: Cloud) {
  const list = createResource(platform, cloud.keys, () => PAUSE_MS);
  /** Keys created or regenerated in this tab, by id. The secret is null if the response was lost. */
  const issued = signal<ReadonlyMap<string, ApiKey>>(new Map());
  /** By write id: the key list when the write began. Comparing with it shows what the write changed. */
  const before = new Map<string, readonly ApiKey[]>();

  function remember(key: ApiKey): void {
    issued.value = new Map(issued.value).set(key.id, key);
  }

  /** The listed key that shows a write's effect. */
  function effectOf({ id, intent }: KeyWrite, all: readonly ApiKey[]): ApiKey | undefined {
    const old = (key: ApiKey) => before.get(id)?.find((one) => one.id === key.id);
    return all.find((key) => {
      if (intent.action === "create") return before.has(id) && !old(key) && key.name === intent.name;
      if (key.id !== intent.keyId) return false;
      return intent.action === "revoke" ? key.revoked : key.prefix !== old(key)?.prefix;
    });
  }

  const writes = createWrites<KeyChange, ApiKey>(platform, {
    idPrefix: "key",
    subject,
    send({ id, intent, attempt }) {
      if (attempt === 1 && keys.value) before.set(id, keys.value);
      if (intent.action === "create") return cloud.createKey(id, intent.name);
      return (intent.action === "revoke" ? cloud.revokeKey : cloud.regenerateKey)(intent.keyId);
    },
    changed(write) {
      const key = write.state === "confirmed" && (write.value ?? effectOf(write, list.value.value ?? []));
      if (key && write.intent.action !== "revoke") remember(key);
      if (!isOpen(write)) before.delete(write.id);
      if (!write.missing) void list.refresh();
    },
  });

  // Only the write's own response contains the secret, so a read never settles a write that is still sending.
  list.observe(
    writes.observer<ApiKey[]>((write, all) => {
      if (write.state === "sending") return undefined;
      // Keep a confirmed write until a later read: its response is newer than any read that began before it.
      return write.state === "unknown" && effectOf(write, all) !== undefined;
    }),
  );

  /** The default key first, then the newest, so that a new key is next to the form. Revoked ones come last. */
  const keys = computed((): KeyView[] | null => {
    const confirmed = writes.items.value.flatMap(({ value }) => value ?? []);
    if (list.value.value === null && confirmed.length === 0) return null;
    const latest = new Map([...(list.value.value ?? []), ...confirmed].map((key) => [key.id, key]));
    const views = [...latest.values()].reverse().map((key) => {
      const own = issued.value.get(key.id);
      const current = own?.prefix === key.prefix ? own : undefined;
      // While a change to this key is unsettled, the known secret may already be invalid.
      const unsettled = writes.items.value.some((write) => isOpen(write) && subject(write.intent) === key.id);
      const secret = key.revoked || unsettled ? null : (key.secret ?? current?.secret ?? null);
      return { ...key, secret, secretLost: !!current && !secret && !key.revoked && !unsettled };
    });
    const rank = (key: ApiKey) => (key.isDefault ? 0 : key.revoked ? 2 : 1);
    return views.sort((a, b) => rank(a) - rank(b));
  });

  function close(): void {
    list.stop();
    list.value.value = null;
    issued.value = new Map();
    for (const write of writes.items.value) if (write.state === "confirmed") writes.discard(write);
  }

  return {
    keys,
    failure: list.failure,
    writes,
    close,
    /** The writes to one key. Pass "" for the writes that create a key. */
    writesTo: (keyId: string) => writes.items.value.filter(({ intent }) => subject(intent) === keyId),

    /** Starts polling the key list. Returns a function that stops it. */
    watch(): () => void {
      list.start();
      return close;
    },

    async change(change: KeyChange): Promise<boolean> {
      const unsettled = findOpen(writes.items.value, change);
      if (unsettled?.state === "unknown") {
        // Check the list before sending again: cloud-api may not recognise a repeated request.
        await list.refresh();
        if (findOpen(writes.items.value, change)?.id !== unsettled.id) return true;
      }
      return writes.start(change);
    },
  };
}

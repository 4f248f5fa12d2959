/** The user's API keys. Secrets live only here, in memory, for as long as the panel is open. */

import { signal } from "@preact/signals";
import type { Cloud, Result } from "../api/cloud.ts";
import type { ApiKey } from "../api/shapes.ts";
import type { Failure } from "../core/index.ts";

export type Keys = ReturnType<typeof openKeys>;

export function openKeys(cloud: Cloud) {
  const list = signal<readonly ApiKey[] | null>(null);
  const failure = signal<Failure | null>(null);
  let busy = false;

  async function change(ask: () => Promise<Result<ApiKey>>): Promise<boolean> {
    if (busy) return false;
    busy = true;
    const answer = await ask();
    busy = false;
    failure.value = answer.ok ? null : answer.failure;
    if (!answer.ok) return false;
    // The answer is the only place where a new secret appears, so it is kept and the list is not asked again.
    const key = answer.value;
    const keys = list.value ?? [];
    const known = keys.some(({ id }) => id === key.id);
    list.value = known ? keys.map((old) => (old.id === key.id ? key : old)) : [...keys, key];
    return true;
  }

  void cloud.keys().then((answer) => {
    if (answer.ok) list.value = answer.value;
    else failure.value = answer.failure;
  });

  return {
    list,
    failure,
    create: (name: string) => change(() => cloud.createKey(name)),
    revoke: (id: string) => change(() => cloud.revokeKey(id)),
    regenerate: (id: string) => change(() => cloud.regenerateKey(id)),
  };
}

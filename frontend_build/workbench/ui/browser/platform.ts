/** Implements state/platform.ts with the browser's APIs. */

import { signal } from "@preact/signals";
import type { Send } from "../../api/http.ts";
import type { Platform, Store } from "../../state/platform.ts";
import { afterKeyPaint } from "./afterKeyPaint.ts";

export function browserPlatform(send: Send): Platform {
  const hidden = signal(document.hidden);
  document.addEventListener("visibilitychange", () => {
    hidden.value = document.hidden;
  });
  return {
    send,
    afterKeyPaint,
    store: browserStore(),
    hidden,
    now: Date.now,
    uptime: () => performance.now(),
    setTimer(run, ms) {
      const timer = setTimeout(run, ms);
      return () => clearTimeout(timer);
    },
  };
}

/** Wraps localStorage. If that is blocked or full, a value is kept in memory until the page closes. */
function browserStore(): Store {
  const overflow = new Map<string, string | null>();
  function attempt<T>(use: (storage: Storage) => T, otherwise: T): T {
    try {
      return use(localStorage);
    } catch {
      return otherwise;
    }
  }
  const get = (key: string) =>
    overflow.has(key) ? (overflow.get(key) ?? null) : attempt((storage) => storage.getItem(key), null);
  return {
    get,
    set(key, value) {
      overflow.set(key, value);
      attempt((storage) => {
        if (value === null) storage.removeItem(key);
        else storage.setItem(key, value);
        return overflow.delete(key);
      }, false);
    },
    keys: () =>
      [...new Set([...attempt(Object.keys, []), ...overflow.keys()])].filter((key) => get(key) !== null),
    watch(changed) {
      const listener = ({ key }: StorageEvent) => key !== null && changed(key);
      addEventListener("storage", listener);
      return () => removeEventListener("storage", listener);
    },
  };
}

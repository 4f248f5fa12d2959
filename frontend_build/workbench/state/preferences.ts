/** This browser's settings. They contain no user data, so they apply before anyone signs in. */

import { signal } from "@preact/signals";
import { DEFAULT_WINDOW_MS } from "../core/index.ts";
import { number } from "../core/json.ts";
import type { Store } from "./platform.ts";
import { parseStored } from "./userStorage.ts";

export type Preferences = Readonly<{
  language: "auto" | "en" | "zh";
  theme: "auto" | "light" | "dark";
  /** How long a turn may show no activity before the page stops following it. */
  codeAgentTimeoutMs: number;
  sessionsPane: boolean;
  podsPane: boolean;
}>;

export const WINDOW_SECONDS = { min: 3, max: 86_400 } as const;

const KEY = "hwlab.v1.preferences";

export function createPreferences(store: Store) {
  function read(): Preferences {
    const { language, theme, codeAgentTimeoutMs, sessionsPane, podsPane } = parseStored(store.get(KEY));
    const windowMs = number(codeAgentTimeoutMs) ?? DEFAULT_WINDOW_MS;
    return {
      language: language === "en" || language === "zh" ? language : "auto",
      theme: theme === "light" || theme === "dark" ? theme : "auto",
      codeAgentTimeoutMs: Math.min(Math.max(windowMs, WINDOW_SECONDS.min * 1000), WINDOW_SECONDS.max * 1000),
      sessionsPane: sessionsPane !== false,
      podsPane: podsPane !== false,
    };
  }

  const current = signal(read());
  store.watch((key) => {
    if (key === KEY) current.value = read();
  });

  return {
    current,
    change(changes: Partial<Preferences>): void {
      store.set(KEY, JSON.stringify({ ...current.value, ...changes }));
      current.value = read();
    },
  };
}

/**
 * Updates the parts of the page that are outside the app's root: language, theme, title and sign-in state.
 */

import { effect } from "@preact/signals";
import type { UserState } from "../../state/userState.ts";
import type { Workbench } from "../../state/workbench.ts";
import { language, strings } from "../i18n/index.ts";

export function mirrorToPage({ preferences, login, userState, platform }: Workbench): void {
  const root = document.documentElement;
  effect(() => {
    const chosen = preferences.current.value;
    const first = navigator.languages.find((tag) => /^(zh|en)\b/i.test(tag)) ?? "en";
    language.value = chosen.language === "auto" ? (/^zh/i.test(first) ? "zh" : "en") : chosen.language;
    root.lang = strings.value.locale;
    root.dataset.theme = chosen.theme;
  });
  effect(() => {
    document.body.dataset.authState = login.state.value.phase;
  });
  effect(() => {
    const parts = userState.value
      ? [turnStatusText(userState.value), userState.value.session.value?.title?.slice(0, 40)]
      : [];
    document.title = [...parts, `HWLAB ${strings.value.workbench}`].filter(Boolean).join(" · ");
  });

  const seen = () => {
    const current = userState.peek();
    if (current) current.unseenEnd.value = null;
  };
  for (const type of ["pointerdown", "keydown", "focus"]) addEventListener(type, seen);
  addEventListener("pagehide", () => userState.peek()?.leave());
  platform.hidden.subscribe((hidden) => hidden || seen());
}

export function turnStatusText({ composer, unseenEnd }: UserState): string | undefined {
  const t = strings.value;
  if (composer.running.value) return `● ${t.turnStatus.running}`;
  const status = unseenEnd.value?.outcome.value?.status;
  return status && `${status === "completed" ? "✓" : "✕"} ${t.turnStatus[status]}`;
}

/** Which panes are on screen. A pane that does not fit beside the conversation opens over it, as a drawer. */

import { effect, signal } from "@preact/signals";

export type PaneName = "sessions" | "pods";

export function media(query: string) {
  // The worker loads this module too (main.tsx), and has no matchMedia.
  const list = globalThis.matchMedia?.(query);
  const matches = signal(list?.matches);
  list?.addEventListener("change", () => {
    matches.value = list.matches;
  });
  return matches;
}

export const fits = { sessions: media("(min-width: 52rem)"), pods: media("(min-width: 74rem)") };
export const prefersDark = media("(prefers-color-scheme: dark)");
export const drawer = signal<PaneName | null>(null);
export const choosingProfile = signal(false);

effect(() => {
  if (drawer.value && fits[drawer.value].value) drawer.value = null;
});

/** Focuses an element after the pending render, which may be the one that creates the element. */
export function focusSoon(id: string): void {
  setTimeout(() => document.getElementById(id)?.focus());
}

export function closeDrawer(): void {
  if (drawer.value) focusSoon(`toggle-${drawer.value}`);
  drawer.value = null;
}

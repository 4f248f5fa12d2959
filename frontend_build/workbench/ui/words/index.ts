/** The workbench's words. English sets the shape, so a phrase that Chinese lacks fails the type check. */

import { computed, signal } from "@preact/signals";
import type { Failure } from "../../core/index.ts";
import { en } from "./en.ts";
import { zh } from "./zh.ts";

export const language = signal<"en" | "zh">("en");
export const words = computed(() => (language.value === "zh" ? zh : en));

/** For keys that come from a server, which may be anything. */
export function lookUp<T>(table: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(table, key) ? table[key] : undefined;
}

export const statusWord = (status: string) => lookUp(words.value.statuses, status) ?? status;
export const roleWord = (role: string) => lookUp(words.value.roles, role) ?? role;
export const operationWord = (id: string, label = id) => lookUp(words.value.pods.operations, id) ?? label;

/** What happened and what to do next, by the exact code where we know it, else by its category. */
export function failureWords(category: string, code: string) {
  return lookUp(words.value.failureCodes, code) ?? lookUp(words.value.failures, category);
}

export function describeFailure({ category, code }: Failure) {
  return lookUp(words.value.failureCodes, code) ?? words.value.failures[category];
}

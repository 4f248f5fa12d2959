/** The workbench's words. English sets the shape, so a phrase that Chinese lacks fails the type check. */

import { computed, signal } from "@preact/signals";
import type { Pod } from "../../api/shapes.ts";
import { failure as defaultFailure } from "../../core/failures.ts";
import type { Failure } from "../../core/index.ts";
import { en } from "./en.ts";
import type { Advice } from "./phrases.ts";
import { zh } from "./zh.ts";

export const language = signal<"en" | "zh">("en");
export const strings = computed(() => (language.value === "zh" ? zh : en));

/** For keys that come from a server, which may be anything. */
export function lookUp<T>(table: Readonly<Record<string, T>>, key: string): T | undefined {
  return Object.hasOwn(table, key) ? table[key] : undefined;
}

export const statusLabel = (status: string) => lookUp(strings.value.statuses, status) ?? status;
export const roleLabel = (role: string) => lookUp(strings.value.roles, role) ?? role;

const operationOf = (pod: Pod, id: string) => pod.operations.find((operation) => operation.id === id);

export const operationName = (pod: Pod, id: string) =>
  lookUp(strings.value.pods.operations, id) ?? operationOf(pod, id)?.label ?? id;

export const paramLabel = (pod: Pod, operationId: string, name: string) =>
  lookUp(strings.value.pods.params, name) ??
  operationOf(pod, operationId)?.params.find((param) => param.name === name)?.label ??
  name;

/** What happened and what to do next, by the exact code where we know it, else by its category. */
export function failureAdvice(category: string, code: string) {
  return lookUp(strings.value.failureCodes, code) ?? lookUp(strings.value.failures, category);
}

export function describeFailure({ category, code, invalid }: Failure): Advice {
  const t = strings.value;
  if (!invalid) return lookUp(t.failureCodes, code) ?? t.failures[category];
  const { field, problem, limit } = invalid;
  const name = lookUp(t.invalid.fields, field) ?? field;
  if (problem === "too_long" && limit !== null) return t.invalid.tooLong(name, limit);
  return ["blank", "missing"].includes(problem) ? t.invalid.blank(name) : t.invalid.other(name);
}

/** For a bug report. The server's own words, which are in English, are given only where the page has none. */
export function failureDetail(failure: Pick<Failure, "code" | "message"> & Partial<Failure>): string {
  const { category, code, message, httpStatus, invalid } = failure;
  const facts = [code, httpStatus && `HTTP ${httpStatus}`].filter(Boolean).join(" · ");
  const translated = invalid || lookUp(strings.value.failureCodes, code);
  // Where the server gave no message, the core has put in its own.
  const given = message && !(category && message === defaultFailure(category, code).message);
  return translated || !given ? facts : `${facts}\n${strings.value.serverSaid(message)}`.trim();
}

const TITLE_CHARS = 40;

/** A session's title, short enough to stand in a sentence. */
export function shortTitle(session: { title: string | null } | undefined): string {
  const letters = Array.from(session?.title ?? strings.value.sessions.untitled);
  return letters.length > TITLE_CHARS ? `${letters.slice(0, TITLE_CHARS).join("")}…` : letters.join("");
}

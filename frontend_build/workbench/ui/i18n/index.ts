/**
 * The workbench's translated strings. The English table defines the type, so a string that Chinese lacks
 * fails the type check.
 */

import { computed, signal } from "@preact/signals";
import type { Pod } from "../../api/shapes.ts";
import { failure as defaultFailure } from "../../core/failures.ts";
import type { Failure } from "../../core/index.ts";
import { en } from "./en.ts";
import type { Advice } from "./phrases.ts";
import { zh } from "./zh.ts";

export const language = signal<"en" | "zh">("en");
export const strings = computed(() => (language.value === "zh" ? zh : en));

/**
 * Looks up a key that came from a server. Only own properties match, so a key such as "constructor" is safe.
 */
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

/** A failure's title and suggested next step, by its code if that is known, else by its category. */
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

/**
 * Technical details for a bug report. The server's English message is included only if the page has no text
 * for the code.
 */
export function failureDetail(failure: Pick<Failure, "code" | "message"> & Partial<Failure>): string {
  const { category, code, message, httpStatus, invalid } = failure;
  const facts = [code, httpStatus && `HTTP ${httpStatus}`].filter(Boolean).join(" · ");
  const translated = invalid || lookUp(strings.value.failureCodes, code);
  // If the server sent no message, `message` is the core's default, which is left out.
  const given = message && !(category && message === defaultFailure(category, code).message);
  return translated || !given ? facts : `${facts}\n${strings.value.serverSaid(message)}`.trim();
}

const TITLE_CHARS = 40;

/** A session's title, shortened for use inside a sentence. */
export function shortTitle(session: { title: string | null } | undefined): string {
  const letters = Array.from(session?.title ?? strings.value.sessions.untitled);
  return letters.length > TITLE_CHARS ? `${letters.slice(0, TITLE_CHARS).join("")}…` : letters.join("");
}

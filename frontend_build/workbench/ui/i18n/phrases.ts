/**
 * Types and constructors for translated strings. A Table accepts any key, so Chinese can translate a key for
 * which English uses the server's text.
 */

/** What happened, and what to do next. */
export type Advice = readonly [title: string, next: string];
export type Table<T = string> = Readonly<Record<string, T>>;

export const table = (entries: Table): Table => entries;
export const advice = (title: string, next: string): Advice => [title, next];
export const count = (n: number, noun: string) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

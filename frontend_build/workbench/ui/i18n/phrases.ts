/** The shapes of phrases. A table is open, so Chinese may word a key that English leaves to the server. */

/** What happened, and what to do next. */
export type Advice = readonly [title: string, next: string];
export type Table<T = string> = Readonly<Record<string, T>>;

export const table = (entries: Table): Table => entries;
export const advice = (title: string, next: string): Advice => [title, next];
export const count = (n: number, noun: string) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

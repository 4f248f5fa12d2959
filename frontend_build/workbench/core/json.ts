// Lenient JSON accessors. cloud-api adds, drops and nulls fields, so any unexpected value is treated as
// absent.

export type Fields = Readonly<Record<string, unknown>>;

const NO_FIELDS: Fields = Object.freeze({});

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function fields(value: unknown): Fields {
  return isFields(value) ? value : NO_FIELDS;
}

export function list(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

/** A string that is not blank, or null. cloud-api writes "" for "none". */
export function text(value: unknown): string | null {
  return typeof value === "string" && value.trim() !== "" ? value : null;
}

export function number(value: unknown): number | null {
  return typeof value === "number" && Number.isFinite(value) ? value : null;
}

/** Whether two values have the same JSON text. Nesting over 32 deep counts as different, to bound the stack. */
export function sameJson(a: unknown, b: unknown, depth = 32): boolean {
  if (a === b) return true;
  if (depth === 0) return false;
  if (Array.isArray(a))
    return (
      Array.isArray(b) && a.length === b.length && a.every((item, at) => sameJson(item, b[at], depth - 1))
    );
  if (!isFields(a) || !isFields(b)) return false;
  const [keys, others] = [Object.keys(a), Object.keys(b)];
  return (
    keys.length === others.length &&
    keys.every((key, at) => key === others[at] && sameJson(a[key], b[key], depth - 1))
  );
}

/** Milliseconds since 1970, from an ISO 8601 time. */
export function instant(value: unknown): number | null {
  // Accept only this format, and add a missing time zone: engines parse other formats differently, and treat
  // a time with no zone as local.
  const iso = typeof value === "string" && ISO_TIME.exec(value);
  return iso ? number(Date.parse(iso[1] ? iso[0] : `${iso[0]}Z`)) : null;
}

const ISO_TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(Z|[+-]\d\d:\d\d)?$/;

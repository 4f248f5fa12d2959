import type { Signal } from "@preact/signals";
import { Icon } from "./Icon.tsx";

type SearchProps = {
  query: Signal<string>;
  label: string;
  id?: string;
  "aria-activedescendant"?: string;
  "aria-controls"?: string;
  onKeyDown?(event: KeyboardEvent): void;
};

/**
 * Safari ends an IME composition before it reports the Enter that committed it. Only this key code identifies
 * that Enter.
 */
const IME_KEY = 229;

/** Whether a key press belongs to an input method, as the Enter that commits pinyin does. */
export const isComposing = (event: KeyboardEvent) => event.isComposing || event.keyCode === IME_KEY;

export function Search({ query, label, ...attributes }: SearchProps) {
  return (
    <div class="search">
      <Icon name="search" />
      <input
        {...attributes}
        class="input"
        type="search"
        aria-label={label}
        placeholder={label}
        autocomplete="off"
        value={query.value}
        onInput={(event) => {
          query.value = event.currentTarget.value;
        }}
      />
    </div>
  );
}

type SegmentsProps<T extends string> = {
  label: string;
  options: Readonly<Record<T, string>>;
  value: T;
  onChange(value: T): void;
};

export function Segments<T extends string>({ label, options, value, onChange }: SegmentsProps<T>) {
  return (
    <fieldset class="segments" aria-label={label}>
      {(Object.keys(options) as T[]).map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {options[option]}
        </button>
      ))}
    </fieldset>
  );
}

/**
 * Makes a form's submit handler. It prevents the browser's own submit, so the fields never end up in a URL.
 */
export function submitHandler(handle: (field: (name: string) => string, form: HTMLFormElement) => unknown) {
  return (event: Event & { currentTarget: HTMLFormElement }) => {
    event.preventDefault();
    const data = new FormData(event.currentTarget);
    handle((name) => String(data.get(name) ?? ""), event.currentTarget);
  };
}

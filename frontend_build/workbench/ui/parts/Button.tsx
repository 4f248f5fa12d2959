import { useSignal } from "@preact/signals";
import type { ButtonHTMLAttributes } from "preact";
import { copyText } from "../browser/transfer.ts";
import { strings } from "../i18n/index.ts";
import { Icon, type IconName } from "./Icon.tsx";

type Attributes = Omit<ButtonHTMLAttributes<HTMLButtonElement>, "icon" | "role">;
type Props = Attributes & { icon?: IconName; look?: string };

export function Button({ icon, look = "", children, ...attributes }: Props) {
  return (
    <button type="button" class={`button ${look}`} {...attributes}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

export function IconButton({ label, look = "", ...rest }: Props & { icon: IconName; label: string }) {
  return <Button look={`quiet square ${look}`} aria-label={label} title={label} {...rest} />;
}

type CopyProps = { text: string; label?: string; icon?: IconName; look?: string };

export function CopyButton({ text, label = strings.value.copy, icon = "copy", look = "small" }: CopyProps) {
  const copied = useSignal(false);
  function copy(): void {
    copied.value = copyText(text);
    setTimeout(() => {
      copied.value = false;
    }, 1500);
  }
  const shown = copied.value ? { icon: "check" as const, label: strings.value.copied } : { icon, label };
  return <IconButton look={look} onClick={copy} {...shown} />;
}

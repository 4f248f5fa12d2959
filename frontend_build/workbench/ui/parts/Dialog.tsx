import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useBackToClose } from "../browser/location.ts";
import { strings } from "../i18n/index.ts";
import { Button, IconButton } from "./Button.tsx";

type Props = { title: string; look?: string; onClose(): void; children: ComponentChildren };

/**
 * A modal dialog that is open while it is rendered. The browser traps the focus inside it, and restores the
 * focus afterwards.
 */
export function Dialog({ title, look = "", onClose, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useBackToClose(true, onClose);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    element?.querySelector<HTMLElement>("[data-focus=true]")?.focus();
    return () => element?.close();
  }, []);
  return (
    <dialog
      ref={dialog}
      class={`dialog ${look}`}
      aria-labelledby={heading}
      onClose={onClose}
      onPointerDown={(event) => event.target === dialog.current && onClose()}
    >
      <header>
        <h2 id={heading} class="grow">
          {title}
        </h2>
        <IconButton icon="close" label={strings.value.close} onClick={onClose} />
      </header>
      <div class="dialog-body">{children}</div>
    </dialog>
  );
}

type ConfirmProps = Props & { action: string; onConfirm(): void };

/** A confirmation dialog. Cancel has the focus, so that an accidental second Enter does not confirm. */
export function Confirm({ action, onConfirm, children, ...dialog }: ConfirmProps) {
  function confirm(): void {
    dialog.onClose();
    onConfirm();
  }
  return (
    <Dialog {...dialog}>
      <div class="stack">
        {children}
        <div class="dialog-actions">
          <Button data-focus onClick={dialog.onClose}>
            {strings.value.cancel}
          </Button>
          <Button look="solid" data-tone="bad" onClick={confirm}>
            {action}
          </Button>
        </div>
      </div>
    </Dialog>
  );
}

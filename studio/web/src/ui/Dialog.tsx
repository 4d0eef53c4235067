import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { Button } from "./Button";
import { Problem } from "./Notice";
import { useAction } from "./useAction";

interface Props {
  title: string;
  wide?: boolean;
  onClose: () => void;
  children: ComponentChildren;
}

/** A modal dialog, open while it is rendered. The browser traps the focus, and gives it back. */
export function Dialog({ title, wide, onClose, children }: Props) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("[data-autofocus], input, select, textarea, [type=submit]")?.focus();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={ref} class={wide ? "wide" : ""} aria-label={title} onCancel={onClose}>
      <header>
        <h2>{title}</h2>
        <Button icon="close" label="Close" onClick={onClose} />
      </header>
      {children}
    </dialog>
  );
}

interface FormProps extends Props {
  action: string;
  danger?: boolean;
  disabled?: boolean;
  /** The dialog closes if this succeeds, and otherwise shows why it did not. */
  onSubmit: () => Promise<unknown>;
}

export function FormDialog({ action, danger, disabled, onSubmit, children, ...dialog }: FormProps) {
  const { run, busy, error } = useAction();
  function submit(event: Event) {
    event.preventDefault();
    run(() => onSubmit().then(dialog.onClose));
  }
  return (
    <Dialog {...dialog}>
      <form onSubmit={submit}>
        <div class="dialog-body">{children}</div>
        <Problem error={error} />
        <footer>
          <Button onClick={dialog.onClose}>Cancel</Button>
          <Button kind={danger ? "danger" : "primary"} submit disabled={busy || disabled}>
            {action}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}

// A modal dialog, open for as long as it is rendered. The browser traps and restores the focus.
import { X } from "lucide-react";
import { type ReactNode, type SyntheticEvent, useLayoutEffect, useRef } from "react";
import { Button } from "./Button";
import { Form, Submit } from "./forms";

interface DialogProps {
  title: string;
  onClose: () => void;
  /** While it is given, Esc and the Close button call it, and the dialog stays with what was typed in it. */
  onHeld?: (() => void) | false;
  children: ReactNode;
  /** A `bare` dialog has no heading or padding. */
  variant?: "plain" | "wide" | "bare";
}

export function Dialog({ title, onClose, onHeld, children, variant = "plain" }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    const find = (selector: string) => dialog?.querySelector<HTMLElement>(selector);
    (find("[data-focus=true]") ?? find("input, textarea, select") ?? dialog)?.focus();
    return () => dialog?.close();
  }, []);

  function hold(event: SyntheticEvent) {
    if (!onHeld || event.target !== ref.current) return;
    event.preventDefault();
    onHeld();
    ref.current?.scrollTo(0, 0);
  }

  return (
    <dialog
      ref={ref}
      className={`dialog ${variant}`}
      aria-label={title}
      tabIndex={-1}
      onCancel={hold}
      // A browser lets no page refuse a second Esc.
      onClose={(event) => event.target === ref.current && (onHeld ? ref.current.showModal() : onClose())}
      onPointerDown={(event) => variant === "bare" && event.target === ref.current && onClose()}
    >
      {variant !== "bare" && (
        <div className="row dialog-heading">
          <h2 className="grow">{title}</h2>
          <Button variant="quiet" icon={X} label="Close" onClick={onHeld || onClose} />
        </div>
      )}
      {children}
    </dialog>
  );
}

interface ConfirmProps {
  title: string;
  /** The words on the button that goes ahead. */
  action: string;
  danger?: boolean;
  onConfirm: () => Promise<unknown>;
  onClose: () => void;
  children: ReactNode;
}

/** Asks before something that cannot be undone. */
export function Confirm({ title, action, danger, onConfirm, onClose, children }: ConfirmProps) {
  return (
    <Dialog title={title} onClose={onClose}>
      <Form label={title} onSubmit={onConfirm} onDone={onClose}>
        <p className="muted">{children}</p>
        <div className="buttons">
          <Button onClick={onClose}>Not now</Button>
          <Submit variant={danger ? "danger" : "primary"}>{action}</Submit>
        </div>
      </Form>
    </Dialog>
  );
}

// A modal dialog, open for as long as it is rendered. The browser traps and restores the focus.
import { X } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef } from "react";
import { Button } from "./Button";
import { Form, Submit } from "./forms";

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ReactNode;
  /** A `bare` dialog has no heading or padding. */
  variant?: "plain" | "wide" | "bare";
}

export function Dialog({ title, onClose, children, variant = "plain" }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    const find = (selector: string) => dialog?.querySelector<HTMLElement>(selector);
    (find("[data-focus=true]") ?? find("input, textarea, select") ?? dialog)?.focus();
    return () => dialog?.close();
  }, []);

  return (
    <dialog
      ref={ref}
      className={`dialog ${variant}`}
      aria-label={title}
      tabIndex={-1}
      onClose={onClose}
      onPointerDown={(event) => variant === "bare" && event.target === ref.current && onClose()}
    >
      {variant !== "bare" && (
        <div className="row dialog-heading">
          <h2 className="grow">{title}</h2>
          <Button variant="quiet" icon={X} label="Close" onClick={onClose} />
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

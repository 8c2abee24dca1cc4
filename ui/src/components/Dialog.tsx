// A modal dialog, open for as long as it is rendered. The browser traps and restores the focus.
import { X } from "lucide-react";
import { type ReactNode, useLayoutEffect, useRef } from "react";
import { Button } from "./Button";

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
    dialog?.querySelector<HTMLElement>("input, textarea, select")?.focus();
    return () => dialog?.close();
  }, []);

  return (
    <dialog
      ref={ref}
      className={`dialog ${variant}`}
      aria-label={title}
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

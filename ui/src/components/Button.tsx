// A button that acts once however it is clicked, and says why when it cannot act.
import { Check, Copy, type LucideIcon } from "lucide-react";
import { type MouseEvent, type ReactNode, useId, useRef, useState } from "react";
import { Spinner } from "./states";
import { reportProblem } from "./toasts";

export interface ButtonProps {
  children?: ReactNode;
  /** The name of a button that shows only its icon. */
  label?: string;
  icon?: LucideIcon;
  variant?: "plain" | "primary" | "quiet" | "danger";
  type?: "button" | "submit";
  /** Why the button cannot act now. Giving a reason is the only way to disable it. */
  disabledBecause?: string | null | false;
  busy?: boolean;
  pressed?: boolean;
  /** It takes a step for each click, however quick. */
  repeats?: boolean;
  /** While a returned promise is pending the button is busy; a rejection is shown as a toast. */
  onClick?: () => unknown;
}

export function Button({ icon: Icon, variant = "plain", type = "button", ...props }: ButtonProps) {
  const [acting, setActing] = useState(false);
  const tipId = useId();
  const tip = useRef<HTMLSpanElement>(null);
  const busy = acting || props.busy;
  const tipText = props.disabledBecause || props.label;

  async function click(event: MouseEvent) {
    // The second click of a double click may land on a button that the first one put there.
    if (busy || props.disabledBecause || (event.detail > 1 && !props.repeats)) return event.preventDefault();
    hideTip();
    try {
      const result = props.onClick?.();
      if (result instanceof Promise) {
        setActing(true);
        await result;
      }
    } catch (error) {
      reportProblem(error);
    } finally {
      setActing(false);
    }
  }

  function showTip({ currentTarget }: { currentTarget: HTMLElement }) {
    if (!tip.current) return;
    tip.current.togglePopover(true);
    const anchor = currentTarget.getBoundingClientRect();
    const { offsetWidth, offsetHeight, style } = tip.current;
    const fitsBelow = anchor.bottom + offsetHeight + 12 < innerHeight;
    const centred = anchor.left + (anchor.width - offsetWidth) / 2;
    style.top = `${fitsBelow ? anchor.bottom + 6 : anchor.top - offsetHeight - 6}px`;
    style.left = `${Math.max(8, Math.min(centred, innerWidth - offsetWidth - 8))}px`;
  }
  const hideTip = () => tip.current?.togglePopover(false);

  return (
    <>
      <button
        type={type}
        className={`button ${variant}${props.children ? "" : " icon-only"}`}
        aria-label={props.label}
        aria-pressed={props.pressed}
        aria-disabled={Boolean(props.disabledBecause || busy)}
        aria-describedby={props.disabledBecause ? tipId : undefined}
        onClick={click}
        onPointerEnter={showTip}
        onFocus={(event) => event.currentTarget.matches(":focus-visible") && showTip(event)}
        onPointerLeave={hideTip}
        onBlur={hideTip}
      >
        {busy ? <Spinner /> : Icon && <Icon />}
        {props.children}
      </button>
      {tipText && (
        <span ref={tip} id={tipId} role="tooltip" popover="manual" className="tooltip">
          {tipText}
        </span>
      )}
    </>
  );
}

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [copied, setCopied] = useState(false);
  async function copy() {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return <Button variant="quiet" icon={copied ? Check : Copy} label={label} onClick={copy} />;
}

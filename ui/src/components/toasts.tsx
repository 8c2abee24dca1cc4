// Short messages about something that the user just did. A failure stays until it is dismissed.
import { X } from "lucide-react";
import { toProblem } from "@/api/problem";
import { createStore } from "@/lib/store";
import { Failed, Notice } from "./states";

const shown = createStore<{ text: string } | { error: unknown } | null>(null);

export function toast(text: string) {
  const message = { text };
  shown.set(message);
  setTimeout(() => shown.get() === message && shown.set(null), 4000);
}

export function reportProblem(error: unknown) {
  shown.set({ error: toProblem(error) });
}

export function Toasts() {
  const message = shown.use();
  if (!message) return null;
  const dismiss = (
    <button type="button" className="button quiet icon-only" aria-label="Dismiss" onClick={() => shown.set(null)}>
      <X />
    </button>
  );
  return (
    // As a popover it shows above an open dialog.
    <div className="toast" popover="manual" ref={(element) => void element?.togglePopover(true)}>
      {"text" in message ? (
        <Notice tone="good" role="status" title={message.text} />
      ) : (
        <Failed error={message.error} action={dismiss} />
      )}
    </div>
  );
}

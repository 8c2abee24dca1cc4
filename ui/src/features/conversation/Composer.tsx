// The box in which a message is written, with its files. It sends nothing while a file is missing from it.
import { useQuery } from "@tanstack/react-query";
import { ArrowUp } from "lucide-react";
import { type ReactNode, type Ref, useEffect, useRef } from "react";
import { api, body } from "@/api/client";
import { keysInWords } from "@/app/commands";
import { Form, Submit } from "@/components";
import { Attachments } from "@/features/attachments/Attachments";
import { refresh, useStaged } from "@/features/attachments/staging";
import { formatCost, formatDuration, plural } from "@/lib/format";
import { platform } from "@/platform";
import "./composer.css";

interface ComposerProps {
  /** The runtime keeps the files under this name until they are sent. */
  draft: string;
  placeholder: string;
  text: string;
  onChange: (text: string) => void;
  /** Gets the ids of the attachments. */
  onSend: (attachments: string[]) => Promise<void>;
  obstacle?: string | false;
  /** It stands below a conversation, and leaves that the room and the focus. */
  compact?: boolean;
  box?: Ref<HTMLTextAreaElement>;
  lead?: ReactNode;
  /** The choices beside the button that sends. */
  children: ReactNode;
}

export function Composer({ draft, text, onChange, compact, ...props }: ComposerProps) {
  const staged = useStaged(draft);
  const latest = useRef(text);
  useEffect(() => {
    latest.current = text;
  });

  async function send() {
    platform.allowNotifications();
    await props.onSend(staged.items.map(({ id }) => id));
    // What was typed while it was on its way stays.
    if (latest.current.startsWith(text)) onChange(latest.current.slice(text.length));
    await refresh();
  }

  const obstacle = props.obstacle || (!text.trim() && "Write a message first.") || staged.obstacle;
  const buttons = (
    <div className="row wrap composer-buttons">
      {props.children}
      <Submit icon={ArrowUp} disabledBecause={obstacle}>
        Send
      </Submit>
    </div>
  );
  return (
    <Form label="Composer" onSubmit={send} className={compact ? "composer compact stack" : "composer stack"}>
      {props.lead}
      <textarea
        ref={props.box}
        aria-label="Message"
        placeholder={props.placeholder}
        title={`${keysInWords("Mod+Enter")} sends it`}
        rows={Math.min(8, Math.max(compact ? 1 : 3, text.split("\n").length, Math.ceil(text.length / 90)))}
        // biome-ignore lint/a11y/noAutofocus: the first page exists to be typed in.
        autoFocus={!compact}
        value={text}
        onChange={(event) => onChange(event.target.value)}
        onKeyDown={(event) => event.key === "Escape" && event.currentTarget.blur()}
      />
      <Attachments staged={staged} actions={compact && buttons} />
      {!compact && buttons}
    </Form>
  );
}

export function ApprovesItself({ checked, onChange }: { checked: boolean; onChange: (checked: boolean) => void }) {
  return (
    <label
      className="row small muted"
      title="Contracts run without your approval, within the budget of the request. Packages still need it."
    >
      <input
        type="checkbox"
        role="switch"
        aria-checked={checked}
        checked={checked}
        onChange={({ target }) => onChange(target.checked)}
      />
      Approve contracts by itself
    </label>
  );
}

export function UsualBudget() {
  const { data } = useQuery({
    queryKey: ["usual-budget"],
    queryFn: () => body(api.GET("/api/v1/plans/usual-budget")),
    staleTime: Infinity,
  });
  if (!data) return null;
  const { cost_usd, model_calls = 0, wall_seconds = 0 } = data;
  return `A request stops to ask you at ${formatCost(cost_usd)}, ${plural(model_calls, "model call")} or ${formatDuration(wall_seconds * 1000)}.`;
}

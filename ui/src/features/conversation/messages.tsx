// The words of the user and of the model.
import { CircleQuestionMark, Paperclip } from "lucide-react";
import type { ReactNode } from "react";
import { isMoving } from "@/api/log";
import { Badge } from "@/components";
import { formatDate } from "@/lib/format";
import Markdown from "@/viewers/Markdown";
import { argumentOf, type EntryProps } from "./entries";

function Bubble({ time, children }: { time?: string; children: ReactNode }) {
  return (
    <div className="user-message stack tight" title={time && formatDate(time)}>
      <span className="visually-hidden">You:</span>
      {children}
    </div>
  );
}

interface UserMessageProps extends EntryProps<"user"> {
  /** It was sent in the middle of a request. */
  interrupts: boolean;
  /** The model is busy with something that began before it. */
  waits: boolean;
}

export function UserMessage({ plan, entry, interrupts, waits }: UserMessageProps) {
  const isAtWork = isMoving(plan.status) || plan.status === "PAUSED" || plan.status === "AWAITING_INPUT";
  const unheard = isAtWork
    ? waits && "The model reads this at its next turn."
    : interrupts && "This came too late: the model stopped before it read it. It will once the conversation goes on.";
  return (
    <Bubble time={entry.time}>
      <p className="verbatim">{entry.text}</p>
      {entry.attachments.length > 0 && (
        <div className="row wrap">
          {entry.attachments.map((name) => (
            <Badge key={name} icon={Paperclip} title={name}>
              <span className="truncate">{name}</span>
            </Badge>
          ))}
        </div>
      )}
      {!entry.heard && unheard && <p className="small muted">{unheard}</p>}
    </Bubble>
  );
}

/** What the model says on its way. Only the numbers of an answer are graded. */
export function ModelText({ text }: { text: string }) {
  return (
    <div className="model-text">
      <Markdown text={text} />
    </div>
  );
}

export function AskedQuestion({ entry }: Pick<EntryProps, "entry">) {
  const { response } = entry;
  return (
    <div className="stack">
      <div className="row asked">
        <CircleQuestionMark role="img" aria-label="The model asked" />
        <p className="verbatim">{argumentOf(entry, "question")}</p>
      </div>
      {response?.kind === "answered" && (
        <Bubble>
          <p className={response.text ? "verbatim" : "muted"}>{response.text ?? "Go on with reasonable defaults."}</p>
        </Bubble>
      )}
    </div>
  );
}

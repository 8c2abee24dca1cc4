// One row of a timeline, which opens to its detail and its raw events.
import {
  CircleAlert,
  CircleDot,
  CircleQuestionMark,
  Cog,
  Dot,
  File,
  FileCheck,
  GitBranch,
  type LucideIcon,
  MessageSquare,
  Navigation,
  ShieldCheck,
  Sparkle,
  SquareTerminal,
} from "lucide-react";
import { useEffect, useState } from "react";
import { Link } from "wouter";
import type { Question } from "@/api/schema";
import { Badge, Facts, Failed } from "@/components";
import { QuestionCard } from "@/features/room/QuestionCard";
import { STATUS_LOOKS } from "@/features/studies/Status";
import { SelfReportedBadge } from "@/features/studies/scores";
import { formatClock, formatDate, formatDuration } from "@/lib/format";
import { Json } from "@/viewers/Text";
import type { Row } from "./rows";
import "./timeline.css";

/** By an event's type, or else by the first part of it. */
const ICONS: Record<string, LucideIcon> = {
  job: SquareTerminal,
  "job.progress": Dot,
  model: Sparkle,
  task: Cog,
  "task.progress": Dot,
  artifact: File,
  deliverable: FileCheck,
  candidate: GitBranch,
  "candidate.scored": ShieldCheck,
  question: CircleQuestionMark,
  "run.steered": Navigation,
  message: MessageSquare,
  turn: Sparkle,
};

/** The page that tells more of what the row is about. */
function subjectOf({ first }: Row): [path: string, name: string] | undefined {
  const { id, candidate } = first.data as { id?: string; candidate?: string };
  const kind = first.type.split(".")[0];
  if (kind === "job") return [`jobs/${id}`, "Open the job"];
  if (kind === "model") return [`calls/${id}`, "Open the model call"];
  if (kind === "artifact") return [`artifacts/${id}`, "Open the artifact"];
  if (kind === "candidate") return [`candidates/${candidate ?? id}`, "Open the candidate"];
}

function describe({ first, ending }: Row) {
  if (first.type === "status.changed")
    return { title: STATUS_LOOKS[first.data.status].label, failure: first.data.failure };
  if (first.type === "model.finished") return { title: "Model call", failure: ending?.failure };
  const title = first.type === "job.finished" || first.type === "task.finished" ? first.data.title : first.summary;
  return { title, failure: ending?.abandoned ? undefined : ending?.failure };
}

interface EventRowProps {
  row: Row;
  log: string;
  base: string;
  /** Whether an action that has no end here is still under way. */
  live: boolean;
  question?: Question | null;
  marked?: boolean;
  onToggle: (open: boolean) => void;
}

export function EventRow({ row, log, base, live, question, marked, onToggle }: EventRowProps) {
  const [open, setOpen] = useState(Boolean(marked));
  useEffect(() => void (marked && setOpen(true)), [marked]);
  const { first, events, action, ending } = row;
  const { title, failure } = describe(row);
  const level = events.at(-1)?.level;
  const tone = level === "error" ? "bad" : level === "warning" ? "warn" : "neutral";
  const Icon =
    level === "error" ? CircleAlert : (ICONS[first.type] ?? ICONS[first.type.split(".")[0] ?? ""] ?? CircleDot);
  const minor = first.type.endsWith(".progress") || first.type === "artifact.stored";
  const subject = subjectOf(row);

  function toggle() {
    onToggle(!open);
    setOpen(!open);
  }

  if (first.type === "question.asked" && first.data.id === question?.id) {
    return (
      <li data-seq={first.seq} className="event asking">
        <QuestionCard log={log} question={question} />
      </li>
    );
  }
  return (
    <li data-seq={first.seq} className={`event tone-${tone}${marked ? " marked" : ""}`}>
      <button type="button" data-row aria-expanded={open} onClick={toggle}>
        <time dateTime={first.time}>{formatClock(first.time)}</time>
        <Icon />
        <span className={minor && level === "info" ? "grow truncate muted" : "grow truncate"}>
          {title}
          {failure && failure.code !== "AUTONOMOUS_PLAN_NEEDS_CLARIFICATION" && (
            <span className="toned"> · {failure.message}</span>
          )}
          {ending?.abandoned && <span className="muted"> · no longer needed</span>}
        </span>
        {first.type === "job.progress" && <SelfReportedBadge />}
        {live && action && !ending && <Badge tone="accent">Running</Badge>}
        {ending && <span className="number small muted">{formatDuration(ending.duration_ms)}</span>}
      </button>
      {open && (
        <div className="stack event-detail">
          {failure ? <Failed error={failure} /> : title.length > 70 && <p className="verbatim">{title}</p>}
          <div className="row">
            <Facts
              inline
              facts={{
                Time: formatDate(first.time),
                Type: <code>{first.type}</code>,
                [events.length > 1 ? "Events" : "Event"]: events.map(({ seq }) => `#${seq}`).join(", "),
                Duration: ending && formatDuration(ending.duration_ms),
              }}
            />
            {subject && (
              <Link href={`${base}/${subject[0]}`} className="button plain push">
                {subject[1]}
              </Link>
            )}
          </div>
          <details>
            <summary>Raw JSON</summary>
            <Json value={events.length > 1 ? events : first} />
          </details>
        </div>
      )}
    </li>
  );
}

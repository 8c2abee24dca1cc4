// How a study, a job or a model call stands, as an icon and as a badge.

import {
  Ban,
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CircleGauge,
  CirclePause,
  CircleQuestionMark,
  CircleX,
  createLucideIcon,
  type LucideIcon,
} from "lucide-react";
import type { Failure, PlanState, Progress, RunState, Status } from "@/api/schema";
import { Badge, type Tone } from "@/components";
import { goalOf } from "./scores";

export interface Look {
  label: string;
  tone: Tone;
  icon: LucideIcon;
}

/** It stands still: with no graphics card, a spinner takes a fifth of a core from the jobs for as long as they run. */
const InProgress = createLucideIcon("in-progress", [
  ["circle", { cx: "12", cy: "12", r: "10", key: "ring" }],
  ["path", { d: "M12 6.5a5.5 5.5 0 0 1 0 11z", fill: "currentColor", key: "half" }],
]);

export const STATUS_LOOKS: Record<Status, Look> = {
  QUEUED: { label: "Queued", tone: "neutral", icon: CircleDashed },
  RUNNING: { label: "Running", tone: "accent", icon: InProgress },
  AWAITING_INPUT: { label: "Awaiting input", tone: "warn", icon: CircleQuestionMark },
  PAUSED: { label: "Paused", tone: "neutral", icon: CirclePause },
  INTERRUPTED: { label: "Interrupted", tone: "warn", icon: CircleAlert },
  BUDGET_EXHAUSTED: { label: "Budget exhausted", tone: "warn", icon: CircleGauge },
  SUCCESS: { label: "Success", tone: "good", icon: CircleCheck },
  FAILED: { label: "Failed", tone: "bad", icon: CircleX },
  CANCELLED: { label: "Cancelled", tone: "neutral", icon: Ban },
};

export const PROGRESS_LOOKS: Record<Progress, Look> = {
  queued: STATUS_LOOKS.QUEUED,
  running: STATUS_LOOKS.RUNNING,
  succeeded: { ...STATUS_LOOKS.SUCCESS, label: "Done" },
  failed: STATUS_LOOKS.FAILED,
  abandoned: { ...STATUS_LOOKS.CANCELLED, label: "No longer needed" },
};

/** Between two calls of an MCP client. */
export const waitsForItsClient = (study: RunState | PlanState) =>
  "request" in study && Boolean(study.client) && study.status === "PAUSED" && !study.waits_for;

/** How a job or a candidate looks, where `look` is that of its status. One that the user stopped has not failed. */
export const unlessStopped = (look: Look, failure?: Failure | null): Look =>
  look === PROGRESS_LOOKS.failed && failure?.code === "JOB_STOPPED"
    ? { ...STATUS_LOOKS.CANCELLED, label: "Stopped" }
    : look;

export function statusLook(study: RunState | PlanState): Look {
  const look = STATUS_LOOKS[study.status];
  if ("request" in study) {
    const waiting = study.question ? look.label : "Awaiting approval";
    const labels: Partial<Record<Status, string>> = {
      RUNNING: "Working",
      // A plan of version 0.1 ended with its approval.
      SUCCESS: study.answer ? "Answered" : "Approved",
      PAUSED: "Waiting for its study",
      CANCELLED: "Stopped",
      AWAITING_INPUT: waiting,
    };
    if (study.client && !study.answer) labels.SUCCESS = "Ended";
    if (waitsForItsClient(study)) labels.PAUSED = "Waiting for its client";
    return { ...look, label: labels[study.status] ?? look.label };
  }
  if (study.status === "SUCCESS" && !goalOf(study)) {
    return study.conclusive
      ? { ...look, label: "Estimates ready" }
      : { ...look, label: "Estimates, with doubts", tone: "warn" };
  }
  if (!study.unsandboxed && (study.metrics.length === 0 || study.conclusive)) return look;
  const doubt = study.unsandboxed ? "not sealed" : "not conclusive";
  return { ...look, label: `${look.label}, ${doubt}`, tone: look.tone === "good" ? "warn" : look.tone };
}

export function LookIcon({ look: { icon: Icon, tone, label } }: { look: Look }) {
  return <Icon role="img" aria-label={label} className={`toned tone-${tone}`} />;
}

export function LookBadge({ look }: { look: Look }) {
  return <Badge tone={look.tone}>{look.label}</Badge>;
}

export const StatusIcon = ({ of }: { of: RunState | PlanState }) => <LookIcon look={statusLook(of)} />;
export const StatusBadge = ({ of }: { of: RunState | PlanState }) => <LookBadge look={statusLook(of)} />;

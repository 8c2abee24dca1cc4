// The Control Room of a run: its status and controls above the chosen pane.
import { ArrowLeft } from "lucide-react";
import { type ComponentType, lazy } from "react";
import { Link, Redirect } from "wouter";
import { type Standing, useRun } from "@/api/log";
import type { RunState } from "@/api/schema";
import { useFollowedLog } from "@/api/stream";
import { Boundary } from "@/app/Boundary";
import { Page } from "@/components";
import { OwnArchiveButton } from "@/features/studies/ArchiveButton";
import { StatusBadge } from "@/features/studies/Status";
import { Controls } from "./Controls";
import { LoadedStudy } from "./LoadedStudy";
import { QuestionCard } from "./QuestionCard";
import { Tabs } from "./Tabs";

export type RoomAddress = {
  id: string;
  pane?: string;
  item?: string;
};

/** What a pane gets that serves conversations and runs alike. */
export interface LogPaneProps {
  /** The id of the conversation or run, and the address of its room. */
  id: string;
  base: string;
  standing: Standing;
  /** The id of the job, call, candidate or artifact that the address names. */
  item?: string;
}

export type PaneProps = LogPaneProps & { run: RunState };

const PANES: { name: string; title: string; Pane: ComponentType<PaneProps> }[] = [
  { name: "state", title: "State", Pane: lazy(() => import("@/features/state/State")) },
  { name: "timeline", title: "Timeline", Pane: lazy(() => import("@/features/timeline/Timeline")) },
  { name: "jobs", title: "Jobs", Pane: lazy(() => import("@/features/jobs/Jobs")) },
  { name: "calls", title: "Model calls", Pane: lazy(() => import("@/features/calls/Calls")) },
  { name: "candidates", title: "Candidates", Pane: lazy(() => import("@/features/candidates/Candidates")) },
  { name: "artifacts", title: "Artifacts", Pane: lazy(() => import("@/features/artifacts/Artifacts")) },
  { name: "report", title: "Report", Pane: lazy(() => import("@/features/artifacts/Report")) },
];

export function RunRoom(address: RoomAddress) {
  return <LoadedStudy query={useRun(address.id)}>{(run) => <Room {...address} run={run} />}</LoadedStudy>;
}

function Room({ id, pane = "state", item, run }: RoomAddress & { run: RunState }) {
  useFollowedLog(id, run.last_seq);
  const base = `/runs/${id}`;
  const Pane = PANES.find(({ name }) => name === pane)?.Pane;
  if (!Pane) return <Redirect href={base} replace />;
  const actions = (
    <>
      <span role="status" aria-label="Status" className="row room-status">
        <StatusBadge of={run} />
      </span>
      <Controls run={run} />
      <OwnArchiveButton id={id} status={run.status} />
    </>
  );
  const back = run.plan_id && (
    <Link href={`/plans/${run.plan_id}`} className="button quiet" title="Back to the conversation">
      <ArrowLeft />
      Conversation
    </Link>
  );
  return (
    <Page lead={back} title={run.objective} actions={actions}>
      <Tabs base={base} panes={PANES} current={pane} />
      {run.question && pane !== "timeline" && (
        <div className="room-question">
          <QuestionCard log={id} question={run.question} />
        </div>
      )}
      <Boundary key={pane}>
        <Pane id={id} base={base} run={run} standing={run} item={item} />
      </Boundary>
    </Page>
  );
}

// The Control Room of a conversation: its status and controls above the chosen pane.
import { type ComponentType, lazy } from "react";
import { Redirect } from "wouter";
import { usePlan } from "@/api/log";
import type { PlanState } from "@/api/schema";
import { useFollowedLog } from "@/api/stream";
import { Boundary } from "@/app/Boundary";
import { Page } from "@/components";
import { LoadedStudy } from "@/features/room/LoadedStudy";
import { QuestionCard } from "@/features/room/QuestionCard";
import type { LogPaneProps, RoomAddress } from "@/features/room/RunRoom";
import { Tabs } from "@/features/room/Tabs";
import { OwnArchiveButton } from "@/features/studies/ArchiveButton";
import { StatusBadge } from "@/features/studies/Status";
import { Conversation } from "./Conversation";
import { ConversationControls } from "./ConversationControls";
import "./conversation.css";

const PANES: { name: string; title: string; Pane: ComponentType<LogPaneProps & { plan: PlanState }> }[] = [
  { name: "conversation", title: "Conversation", Pane: Conversation },
  { name: "timeline", title: "Timeline", Pane: lazy(() => import("@/features/timeline/Timeline")) },
  { name: "jobs", title: "Jobs", Pane: lazy(() => import("@/features/jobs/Jobs")) },
  { name: "calls", title: "Model calls", Pane: lazy(() => import("@/features/calls/Calls")) },
  { name: "artifacts", title: "Artifacts", Pane: lazy(() => import("@/features/artifacts/Artifacts")) },
];

export default function ConversationRoom(address: RoomAddress) {
  return <LoadedStudy query={usePlan(address.id)}>{(plan) => <Room {...address} plan={plan} />}</LoadedStudy>;
}

function Room({ id, pane = "conversation", item, plan }: RoomAddress & { plan: PlanState }) {
  useFollowedLog(id, plan.last_seq);
  const base = `/plans/${id}`;
  const Pane = PANES.find(({ name }) => name === pane)?.Pane;
  if (!Pane) return <Redirect href={base} replace />;
  const actions = (
    <>
      <span role="status" aria-label="Status" className="row room-status">
        <StatusBadge of={plan} />
      </span>
      <OwnArchiveButton id={id} status={plan.status} />
      <ConversationControls plan={plan} />
    </>
  );
  return (
    <Page title={plan.request} actions={actions}>
      <Tabs base={base} panes={PANES} current={pane} />
      {plan.question && pane !== "timeline" && pane !== "conversation" && (
        <div className="room-question">
          <QuestionCard log={id} question={plan.question} />
        </div>
      )}
      <Boundary key={pane}>
        <Pane id={id} base={base} plan={plan} standing={plan} item={item} />
      </Boundary>
    </Page>
  );
}

// The Planning Control Room: from a request, through questions, to a contract that the user approves.
import { Paperclip, RotateCcw } from "lucide-react";
import { lazy, useState } from "react";
import { Link, useLocation } from "wouter";
import { api, body } from "@/api/client";
import { command, isMoving, isTerminal, of, usePlan } from "@/api/log";
import type { PlanState, Purge } from "@/api/schema";
import { useFollowedLog } from "@/api/stream";
import { Boundary } from "@/app/Boundary";
import { Badge, Button, Confirm, Failed, Loaded, Notice, Page, Section } from "@/components";
import { changeUnsent, readUnsent, type Unsent } from "@/features/create/unsent";
import { ConfirmPurge, previewPurge } from "@/features/operations/ConfirmPurge";
import type { RoomAddress } from "@/features/room/RunRoom";
import { Tabs } from "@/features/room/Tabs";
import { StatusBadge } from "@/features/studies/Status";
import { ShortTimeline } from "@/features/timeline/ShortTimeline";
import { DraftCard } from "./DraftCard";
import "./plan.css";

const Calls = lazy(() => import("@/features/calls/Calls"));

const PANES = [
  { name: "plan", title: "Plan" },
  { name: "calls", title: "Model calls" },
];

function askedOf({ request, attachments, follows = null, context = [], allow_publishing = false }: PlanState): Unsent {
  return { request, attachments: attachments.map(({ id }) => id), follows, context, allow_publishing };
}

export default function PlanRoom(address: RoomAddress) {
  return <Loaded query={usePlan(address.id)}>{(plan) => <Room {...address} plan={plan} />}</Loaded>;
}

function Room({ id, pane = "plan", item, plan }: RoomAddress & { plan: PlanState }) {
  useFollowedLog(id, plan.last_seq);
  const [, navigate] = useLocation();
  const [purge, setPurge] = useState<Purge>();
  const [replacing, setReplacing] = useState(false);
  const base = `/plans/${id}`;

  /** All that was asked goes back to the first page. Files that wait there stay. */
  async function putBack() {
    const asked = askedOf(plan);
    changeUnsent({ ...asked, attachments: [...new Set([...asked.attachments, ...readUnsent().attachments])] });
    navigate("/");
  }

  async function rewrite() {
    if (!isTerminal(plan.status)) await command(id, api.POST("/api/v1/plans/{id}/cancel", of(id)));
    if (["", plan.request].includes(readUnsent().request.trim())) await putBack();
    else setReplacing(true);
  }

  const actions = (
    <>
      <span role="status" aria-label="Status" className="row room-status">
        <StatusBadge of={plan} />
      </span>
      {!plan.run_id && <Button onClick={rewrite}>{isTerminal(plan.status) ? "Edit request" : "Discard plan"}</Button>}
      {!plan.run_id && isTerminal(plan.status) && (
        <Button onClick={async () => setPurge(await previewPurge(id))}>Purge</Button>
      )}
      {replacing && (
        <Confirm
          title="Replace the request that you have not sent?"
          action="Replace it"
          onConfirm={putBack}
          onClose={() => setReplacing(false)}
        >
          The text that waits under New study is lost. Files that you attached there stay.
        </Confirm>
      )}
      {purge && (
        <ConfirmPurge preview={purge} kind="plan" onPurged={() => navigate("/")} onClose={() => setPurge(undefined)} />
      )}
    </>
  );

  return (
    <Page title="Planning" actions={actions}>
      <Tabs base={base} panes={PANES} current={pane} />
      <Boundary key={pane}>
        {pane === "calls" ? (
          <Calls id={id} base={base} item={item} />
        ) : (
          <div className="scroll">
            <div className="column plan stack loose">
              <Section title="Request">
                <p className="verbatim plan-request">{plan.request}</p>
                <div className="row wrap">
                  {plan.attachments.map(({ id, name }) => (
                    <Badge key={id} icon={Paperclip}>
                      <span className="truncate">{name}</span>
                    </Badge>
                  ))}
                </div>
              </Section>
              <Outcome plan={plan} />
              {plan.draft && !plan.question && <DraftCard plan={plan} draft={plan.draft} />}
              <Section title="Timeline">
                <ShortTimeline id={id} base={base} question={plan.question} live={isMoving(plan.status)} />
              </Section>
            </div>
          </div>
        )}
      </Boundary>
    </Page>
  );
}

function Outcome({ plan }: { plan: PlanState }) {
  const [, navigate] = useLocation();
  const id = plan.plan_id;

  if (plan.run_id) {
    const open = (
      <Link href={`/runs/${plan.run_id}`} className="button plain">
        Open the study
      </Link>
    );
    return <Notice tone="good" title="This contract was approved." action={open} />;
  }
  if (plan.status === "INTERRUPTED") {
    const recover = (
      <Button icon={RotateCcw} onClick={() => command(id, api.POST("/api/v1/plans/{id}/recover", of(id)))}>
        Recover
      </Button>
    );
    return <Notice tone="warn" title="The runtime stopped while it was planning." action={recover} />;
  }
  if (plan.status !== "FAILED") return null;

  async function planAgain() {
    const { plan_id } = await body(api.POST("/api/v1/plans", { body: askedOf(plan) }));
    navigate(`/plans/${plan_id}`, { replace: true });
  }
  return (
    <div className="stack">
      <Failed error={plan.current_terminal_failure} />
      <div className="buttons">
        <Link href="/settings/providers" className="button plain">
          Check the providers
        </Link>
        <Button variant="primary" icon={RotateCcw} onClick={planAgain}>
          Try again
        </Button>
      </div>
    </div>
  );
}

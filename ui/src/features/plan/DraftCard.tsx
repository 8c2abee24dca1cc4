// A drafted contract in plain words, with what was assumed: to edit, to save, or to approve.
import { Check, Download, Pencil } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { api, body } from "@/api/client";
import { of } from "@/api/log";
import type { Draft, PlanState } from "@/api/schema";
import { Bullets, Button, Section } from "@/components";
import { Exhibits } from "@/features/plugins/Exhibits";
import { save } from "@/features/room/save";
import { platform } from "@/platform";
import { ContractEditor } from "./ContractEditor";

export function DraftCard({ plan, draft }: { plan: PlanState; draft: Draft }) {
  const id = plan.plan_id;
  const [, navigate] = useLocation();
  const [editing, setEditing] = useState(false);
  const obstacle = plan.status !== "AWAITING_INPUT" && "This plan is not waiting for approval.";

  async function approve() {
    platform.allowNotifications();
    const run = await body(api.POST("/api/v1/plans/{id}/approve", { ...of(id), body: { attended: true } }));
    navigate(`/runs/${run.run_id}`);
  }

  return (
    <Section title="Contract" description="Once approved it is frozen. Only its budget can grow.">
      <div className="contract">
        <div>
          <Bullets sentences={draft.plain_words} />
        </div>
        {!!draft.codebook?.length && (
          <div className="codebook">
            <h3>Codebook</h3>
            <Bullets sentences={draft.codebook} />
          </div>
        )}
        {draft.assumptions.length > 0 && (
          <div className="assumptions">
            <h3>Assumed</h3>
            <Bullets sentences={draft.assumptions} />
          </div>
        )}
        <Exhibits draft={draft} />
        <div className="row contract-actions">
          <Button icon={Pencil} disabledBecause={obstacle} onClick={() => setEditing(true)}>
            Edit contract
          </Button>
          <Button icon={Download} onClick={() => save(`/plans/${id}/contract`, "contract.yaml")}>
            Save as YAML
          </Button>
          <span className="push" />
          <Button variant="primary" icon={Check} disabledBecause={obstacle} onClick={approve}>
            Approve and run
          </Button>
        </div>
      </div>
      {editing && <ContractEditor plan={plan} contract={draft.contract} onClose={() => setEditing(false)} />}
    </Section>
  );
}

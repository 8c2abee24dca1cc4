// A drafted contract that waits for the user: to edit, to save, or to approve.
import { Check, Download, Pencil } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import { command, of } from "@/api/log";
import type { Draft, PlanState } from "@/api/schema";
import { Badge, Button } from "@/components";
import { save } from "@/features/room/save";
import { platform } from "@/platform";
import { ContractEditor } from "./ContractEditor";
import { ContractTerms } from "./ContractTerms";

interface DraftProps {
  plan: PlanState;
  draft: Draft;
  /** Once it is not, the card goes. An open editor stays, with what was typed in it. */
  isOpen: boolean;
}

export function DraftCard({ plan, draft, isOpen }: DraftProps) {
  const id = plan.plan_id;
  const [editing, setEditing] = useState(false);
  const obstacle = plan.status !== "AWAITING_INPUT" && "The conversation is not waiting for approval.";

  function approve() {
    platform.allowNotifications();
    const body = { attended: true, sha256: draft.sha256 };
    return command(id, api.POST("/api/v1/plans/{id}/approve", { ...of(id), body }));
  }

  return (
    <>
      {isOpen && (
        <section className="contract" aria-label="Contract" data-read-from-top>
          <div className="row wrap">
            <h2>Contract</h2>
            <p className="grow small muted">Once approved it is frozen. Only its budget can grow.</p>
            {draft.is_edited && <Badge icon={Pencil}>Edited by you</Badge>}
          </div>
          <ContractTerms draft={draft} />
          <div className="row wrap contract-actions">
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
        </section>
      )}
      {editing && <ContractEditor plan={plan} draft={draft} isOpen={isOpen} onClose={() => setEditing(false)} />}
    </>
  );
}

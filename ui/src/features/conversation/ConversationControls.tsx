// What the user can do to a conversation, as buttons and as commands of the palette.
import { CirclePlus, CircleStop, RefreshCw, Trash2 } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { api } from "@/api/client";
import { command, isMoving, isTerminal, of } from "@/api/log";
import type { PlanState, Purge } from "@/api/schema";
import { useCommands } from "@/app/commands";
import { Button, toast } from "@/components";
import { ConfirmPurge, previewPurge } from "@/features/operations/ConfirmPurge";
import { obstacleTo } from "@/features/room/Controls";
import { BudgetDialog } from "@/features/room/dialogs";
import { BUDGET_ITEMS, costInWords, usedInWords } from "@/features/studies/budget";

/** A live run has the command `add_budget` on the same page. */
export const ADD_BUDGET = "add-conversation-budget";

export function ConversationControls({ plan }: { plan: PlanState }) {
  const id = plan.plan_id;
  const [, navigate] = useLocation();
  const [adding, setAdding] = useState(false);
  const [purge, setPurge] = useState<Purge>();
  const isOver = isTerminal(plan.status);

  const commands = {
    addBudget: {
      id: ADD_BUDGET,
      title: "Add to the conversation's budget",
      icon: CirclePlus,
      disabledBecause: isOver ? "Your next message gets a budget of its own." : obstacleTo(plan, "add_budget"),
      run: () => setAdding(true),
    },
    stop: {
      id: "stop-conversation",
      title: "Stop the conversation",
      icon: CircleStop,
      disabledBecause: isOver ? "It is at rest." : null,
      run: () => command(id, api.POST("/api/v1/plans/{id}/cancel", of(id))),
    },
    restart: {
      id: "restart-kernel",
      title: "Restart the kernel",
      icon: RefreshCw,
      disabledBecause: isMoving(plan.status) ? "Stop the conversation first." : null,
      async run() {
        await command(id, api.POST("/api/v1/plans/{id}/restart-kernel", of(id)));
        toast("The next cell gets a new kernel, which is rebuilt from the earlier cells.");
      },
    },
    purge: {
      id: "purge-conversation",
      title: "Purge the conversation",
      icon: Trash2,
      disabledBecause: isOver ? null : "Stop the conversation first.",
      run: async () => setPurge(await previewPurge(id)),
    },
  };
  useCommands("conversation", Object.values(commands));
  const spent = BUDGET_ITEMS.map(({ key, label, format }) => `${label}: ${usedInWords(plan.budget[key], format)}`);

  return (
    <>
      <span className="small muted number spent" title={spent.join("\n")}>
        Est. cost: {costInWords(plan)}
      </span>
      {isOver ? (
        <Button key="purge" icon={Trash2} label="Purge" onClick={commands.purge.run} />
      ) : (
        <>
          <Button
            icon={CirclePlus}
            label={commands.addBudget.title}
            disabledBecause={commands.addBudget.disabledBecause}
            onClick={commands.addBudget.run}
          />
          <Button icon={CircleStop} onClick={commands.stop.run}>
            Stop
          </Button>
        </>
      )}
      {adding && <BudgetDialog id={id} standing={plan} onClose={() => setAdding(false)} />}
      {purge && (
        <ConfirmPurge
          preview={purge}
          kind="conversation"
          onPurged={() => navigate("/")}
          onClose={() => setPurge(undefined)}
        />
      )}
    </>
  );
}

// The end of a conversation: what the model is writing, what it waits for, or why it stopped and how to go on.
import { Play, RotateCcw } from "lucide-react";
import { Link } from "wouter";
import { api } from "@/api/client";
import { command, isMoving, of } from "@/api/log";
import type { ModelCall, PlanState } from "@/api/schema";
import { previews } from "@/api/stream";
import { runCommandById } from "@/app/commands";
import { Button, Failed, Notice } from "@/components";
import { QuestionCard } from "@/features/room/QuestionCard";
import { LookIcon, STATUS_LOOKS } from "@/features/studies/Status";
import { ADD_BUDGET } from "./ConversationControls";
import { ModelText } from "./messages";

interface PresentProps {
  plan: PlanState;
  /** The model call that is under way. */
  call?: ModelCall;
  /** A step above shows its own progress, or the answer is there and only its report is being written. */
  showsNoWork: boolean;
}

export function Present({ plan, call, showsNoWork }: PresentProps) {
  const working = !showsNoWork && <Working plan={plan} call={call} />;
  const shown = isMoving(plan.status) ? working : stopOf(plan);
  return shown && <li className="stack">{shown}</li>;
}

function Working({ plan, call }: Omit<PresentProps, "showsNoWork">) {
  const soFar = previews.use()[call?.purpose.kind === "turn" ? call.id : ""];
  return (
    <>
      {soFar && <ModelText text={soFar} />}
      <p className="row muted">
        <LookIcon look={STATUS_LOOKS.RUNNING} />
        {plan.activity[0] ?? "The model is working"}
      </p>
    </>
  );
}

function stopOf({ plan_id: id, status, question, actions, current_terminal_failure: failure }: PlanState) {
  const goOn = (verb: "retry" | "recover" | "resume", words: string) => (
    <Button
      variant="primary"
      icon={status === "FAILED" || status === "INTERRUPTED" ? RotateCcw : Play}
      onClick={() => command(id, api.POST(`/api/v1/plans/{id}/${verb}`, of(id)))}
    >
      {words}
    </Button>
  );
  switch (status) {
    case "AWAITING_INPUT":
      return question && <QuestionCard log={id} question={question} />;
    case "INTERRUPTED":
      return (
        <Notice tone="warn" title="The runtime stopped while this was at work." action={goOn("recover", "Recover")}>
          <p>Recover goes on from where it was.</p>
        </Notice>
      );
    case "CANCELLED":
      return (
        <Notice tone="neutral" title="Stopped" action={goOn("retry", "Continue")}>
          <p>Nothing is lost. Continue where it was, or send a message.</p>
        </Notice>
      );
    case "BUDGET_EXHAUSTED":
      if (actions.resume?.enabled) {
        return <Notice tone="neutral" title="It has more budget now." action={goOn("resume", "Resume")} />;
      }
      return (
        <Failed
          tone="warn"
          error={failure}
          action={<Button onClick={() => runCommandById(ADD_BUDGET)}>Add budget</Button>}
        />
      );
    case "FAILED":
      return (
        <>
          <Failed error={failure} />
          <div className="buttons">
            {failure?.code === "AUTONOMOUS_PLANNER_UNAVAILABLE" && (
              <Link href="/settings/providers" className="button plain">
                Check the providers
              </Link>
            )}
            {goOn("retry", "Try again")}
          </div>
        </>
      );
  }
}

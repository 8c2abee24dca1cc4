// A study within a conversation: its contract to approve, and then its run.

import { ArrowUpRight, FileText } from "lucide-react";
import { Link } from "wouter";
import { isMoving, isTerminal, useRun } from "@/api/log";
import type { Draft, PlanState, RunState } from "@/api/schema";
import { runCommandById } from "@/app/commands";
import { Badge, Bullets, Button, Failed, Loaded, Notice } from "@/components";
import { ContractTerms } from "@/features/contract/ContractTerms";
import { DraftCard } from "@/features/contract/DraftCard";
import { Controls } from "@/features/room/Controls";
import { QuestionCard } from "@/features/room/QuestionCard";
import { Criteria } from "@/features/state/Criteria";
import { doubtsTitle, headline } from "@/features/state/headline";
import { StatusIcon } from "@/features/studies/Status";
import { goalOf } from "@/features/studies/scores";
import { useStudyRecord } from "./entries";
import { Fold } from "./Fold";
import { GradeBadge } from "./grades";
import "@/features/state/state.css";

interface StudyProps {
  plan: PlanState;
  draft: Draft;
  runId?: string | null;
  byItself?: boolean;
  /** It has been neither approved nor turned down. */
  isOpen: boolean;
}

export function Study({ plan, draft, runId, byItself, isOpen }: StudyProps) {
  const fate = !runId ? "Not approved" : byItself ? "Approved by the conversation" : "Approved by you";
  return (
    <div className="stack tight">
      <DraftCard plan={plan} draft={draft} isOpen={isOpen} />
      {!isOpen && (
        <Fold icon={FileText} title="Contract" badge={<Badge>{fate}</Badge>}>
          <div className="contract">
            <ContractTerms draft={draft} />
          </div>
        </Fold>
      )}
      {runId && <RunCard id={runId} />}
    </div>
  );
}

function RunCard({ id }: { id: string }) {
  return (
    <section className="card stack run-card" aria-label="Study">
      <Loaded query={useRun(id)}>{(run) => <Run run={run} />}</Loaded>
    </section>
  );
}

function Run({ run }: { run: RunState }) {
  const record = useStudyRecord(run);
  const base = `/runs/${run.run_id}`;
  const { title, detail } = headline(run);
  const isOver = isTerminal(run.status);
  const failure = run.current_terminal_failure;
  const addBudget = run.status === "BUDGET_EXHAUSTED" && (
    <Button onClick={() => runCommandById("add_budget")}>Add budget</Button>
  );
  const isJudged = !!goalOf(run);
  return (
    <>
      <div className="row">
        <StatusIcon of={run} />
        <div className="grow">
          <h3 className="truncate">{title}</h3>
          <p className={isMoving(run.status) ? "small muted truncate" : "small muted"}>{detail ?? run.objective}</p>
        </div>
        {record && !isJudged && run.metrics.length > 0 && <GradeBadge grade={record.grade} title={record.reason} />}
        <Link href={base} className="button plain">
          Control Room
          <ArrowUpRight />
        </Link>
      </div>
      {run.question && <QuestionCard log={run.run_id} question={run.question} />}
      {failure && !run.question && <Failed error={failure} action={addBudget} tone={isOver ? "bad" : "warn"} />}
      {isJudged && <Criteria run={run} base={base} brief />}
      {run.doubts.length > 0 && (
        <Notice tone="warn" title={doubtsTitle(run)}>
          <Bullets sentences={run.doubts} />
        </Notice>
      )}
      {!isOver && (
        <div className="row wrap">
          <Controls run={run} />
        </div>
      )}
    </>
  );
}

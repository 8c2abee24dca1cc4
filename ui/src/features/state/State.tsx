// State: is it working, how good is it so far, what has it cost, and does it need the user?
import { BookOpen, CirclePlus, FileText } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { isMoving, isTerminal, useContractText, useJobs } from "@/api/log";
import { forWindow } from "@/api/problem";
import type { RunState } from "@/api/schema";
import { runCommandById } from "@/app/commands";
import { Bullets, Button, Card, Dialog, Facts, Failed, Loaded, Meter, Notice, Section } from "@/components";
import { UsePredictor } from "@/features/predictor/UsePredictor";
import { obstacleTo } from "@/features/room/Controls";
import type { PaneProps } from "@/features/room/RunRoom";
import { save } from "@/features/room/save";
import { BUDGET_ITEMS, useBudget, usedInWords } from "@/features/studies/budget";
import { LookIcon, statusLook } from "@/features/studies/Status";
import { StudyLink } from "@/features/studies/StudyLink";
import { formatBytes, formatCount, formatDate, formatDuration } from "@/lib/format";
import { Text } from "@/viewers/Text";
import { Criteria } from "./Criteria";
import { doubtsTitle, headline, LatestProgress } from "./headline";
import { ScoreChart } from "./ScoreChart";
import "./state.css";

export default function State({ id, base, run }: PaneProps) {
  const { title, detail } = headline(run);
  // While its words keep changing, the headline keeps its height.
  const oneLine = isMoving(run.status) ? "truncate" : "";
  const failure = run.current_terminal_failure;
  const addBudget = run.status === "BUDGET_EXHAUSTED" && (
    <Button onClick={() => runCommandById("add_budget")}>Add budget</Button>
  );
  return (
    <div className="scroll">
      <div className="state">
        <div className="stack loose">
          <div className="stack">
            <div className="headline">
              <LookIcon look={statusLook(run)} />
              <div className="grow">
                <h2 className={oneLine}>{title}</h2>
                <p className={`muted ${oneLine}`}>
                  {isMoving(run.status) && !detail ? <LatestProgress id={id} /> : detail}
                </p>
              </div>
              {isTerminal(run.status) && run.metrics.length > 0 && (
                <Link href={`${base}/report`} className="button primary">
                  <BookOpen />
                  Read the report
                </Link>
              )}
            </div>
            {failure && !run.question && (
              <Failed error={failure} action={addBudget} tone={isTerminal(run.status) ? "bad" : "warn"} />
            )}
            {isMoving(run.status) && <QuietJobs id={id} base={base} />}
            {run.doubts.length > 0 && (
              <Notice tone="warn" title={doubtsTitle(run)}>
                {run.doubts.map((doubt) => (
                  <p key={doubt}>{doubt}</p>
                ))}
              </Notice>
            )}
            <Criteria run={run} base={base} />
          </div>
          <UsePredictor run={run} />
          <ScoreChart run={run} />
          <RecentFailures run={run} base={base} />
          {run.notes.length > 0 && (
            <Section title="How it is judged">
              <div className="muted">
                <Bullets sentences={run.notes} />
              </div>
            </Section>
          )}
        </div>
        <div className="stack loose">
          <Budget run={run} />
          <Details run={run} base={base} />
        </div>
      </div>
    </div>
  );
}

function QuietJobs({ id, base }: { id: string; base: string }) {
  return useJobs(id).data?.map(
    ({ id, live }) =>
      live?.quiet && (
        <Notice
          key={id}
          tone="warn"
          title={`${id} has been quiet for ${formatDuration(live.silent_seconds * 1000)}`}
          action={
            <Link href={`${base}/jobs/${id}`} className="button plain">
              Open the job
            </Link>
          }
        >
          It has used {formatDuration(live.cpu_seconds * 1000)} of CPU, and holds{" "}
          {formatBytes(live.memory_mib * 2 ** 20)}.
        </Notice>
      ),
  );
}

function RecentFailures({ run, base }: { run: RunState; base: string }) {
  if (run.recent_failures.length === 0) return null;
  const all = (
    <Link href={`${base}/timeline?filter=failures`} className="link small">
      Show in the timeline
    </Link>
  );
  return (
    <Section title="Recent failures" actions={all}>
      <Card flush>
        <ul className="rows">
          {run.recent_failures.map(({ code, message, hint, seq, candidate }, index) => (
            <li key={index}>
              <div className="row failure-line">
                <p className="grow verbatim">{message}</p>
                <code className="failure-code">{code}</code>
              </div>
              <p className="muted verbatim">{forWindow(hint)}</p>
              <p className="row small">
                {candidate && (
                  <Link href={`${base}/candidates/${candidate}`} className="link">
                    {candidate}
                  </Link>
                )}
                <Link href={`${base}/timeline?at=${seq}`} className="link">
                  Open its event
                </Link>
              </p>
            </li>
          ))}
        </ul>
      </Card>
    </Section>
  );
}

function Budget({ run }: { run: RunState }) {
  const budget = useBudget(run);
  const add = (
    <Button
      variant="quiet"
      icon={CirclePlus}
      label="Add to the budget"
      disabledBecause={obstacleTo(run, "add_budget")}
      onClick={() => runCommandById("add_budget")}
    />
  );
  return (
    <Section title="Budget" actions={add}>
      <div className="stack">
        {BUDGET_ITEMS.map(({ key, label, format }) => {
          const meter = budget[key];
          if (!meter) return null;
          const spent = usedInWords(meter, format);
          const vague = meter.unavailable && !meter.bounded;
          const share = (amount: number) => (meter.limit > 0 ? amount / meter.limit : 0);
          return (
            <Meter
              key={key}
              label={label}
              used={share(meter.used)}
              reserved={share(meter.reserved)}
              tone={share(meter.used) >= 0.9 ? "warn" : "accent"}
              text={vague || meter.pricing === "free" ? spent : `${spent} of ${format(meter.limit)}`}
              note={
                (vague && `Only known prices count towards ${format(meter.limit)}`) ||
                (meter.pricing === "assumed" && "At an assumed, cautious price")
              }
            />
          );
        })}
      </div>
    </Section>
  );
}

function Details({ run, base }: { run: RunState; base: string }) {
  const [reading, setReading] = useState(false);
  const link = (href: string, text: string) => (
    <Link href={href} className="link">
      {text}
    </Link>
  );
  const leader = run.chosen ?? run.best?.candidate;
  return (
    <Section title="Details">
      <Facts
        facts={{
          Started: formatDate(run.created_at),
          Candidates: formatCount(run.candidates),
          [run.chosen ? "Chosen" : "Best"]: leader && link(`${base}/candidates/${leader}`, leader),
          "Training rows": run.rows && formatCount(run.rows.training),
          "Validation rows": !!run.rows?.validation && formatCount(run.rows.validation),
          "Test rows": run.rows && formatCount(run.rows.test),
          "Looks at them": run.looks,
          Follows: run.follows && <StudyLink id={run.follows} />,
          Id: <code>{run.run_id}</code>,
        }}
      />
      <div>
        <Button icon={FileText} onClick={() => setReading(true)}>
          View contract
        </Button>
      </div>
      {reading && <ContractDialog run={run} onClose={() => setReading(false)} />}
    </Section>
  );
}

function ContractDialog({ run, onClose }: { run: RunState; onClose: () => void }) {
  return (
    <Dialog title="The frozen contract" variant="wide" onClose={onClose}>
      <div className="stack">
        <Loaded query={useContractText(run.run_id)}>{(text) => <Text text={text} label="contract" />}</Loaded>
        <div className="row">
          <code className="grow truncate muted">SHA-256 {run.contract_sha256}</code>
          <Button onClick={() => save(`/runs/${run.run_id}/contract`, "contract.yaml")}>Save as YAML</Button>
        </div>
      </div>
    </Dialog>
  );
}

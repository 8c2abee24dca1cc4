// Where one number of an answer comes from: its grade, its record, its code and its input.
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useCandidates, useRun } from "@/api/log";
import type { ConversationEntry, Finding, PlanState, RunState } from "@/api/schema";
import { Dialog, Facts, Loaded, Section } from "@/components";
import { Script } from "@/features/artifacts/Script";
import { Steps } from "@/features/contract/ContractTerms";
import { formatScore, plural } from "@/lib/format";
import Code from "@/viewers/Code";
import { argumentOf, type Entry, isTool } from "./entries";
import { GradeBadge } from "./grades";
import { VIEWS } from "./steps";

interface FindingProps {
  plan: PlanState;
  entries: ConversationEntry[];
  finding: Finding;
  onClose: () => void;
}

export function FindingDialog({ plan, entries, finding, onClose }: FindingProps) {
  const { name, value, low, high, adjusted_p, run_id } = finding;
  const sources = entries.filter(isTool).filter(({ id }) => finding.entries?.includes(id));
  const facts = {
    Name: name !== finding.shown && <code>{name}</code>,
    Value: String(value),
    Interval: low != null && high != null && `${formatScore(low)} to ${formatScore(high)}`,
    "Adjusted p":
      adjusted_p != null &&
      `${formatScore(adjusted_p)}, allowing for the tests declared with it and for earlier studies of the table`,
  };
  return (
    <Dialog title={`Where ${finding.shown} comes from`} variant="wide" onClose={onClose}>
      <div className="stack loose">
        <div className="row grade-reason">
          <GradeBadge grade={finding.grade} />
          <p className="verbatim">{finding.reason}</p>
        </div>
        {run_id ? (
          <FromStudy plan={plan} id={run_id} facts={facts} />
        ) : (
          <FromCells plan={plan} sources={sources} facts={facts} />
        )}
      </div>
    </Dialog>
  );
}

interface SourceProps {
  plan: PlanState;
  facts: Record<string, ReactNode>;
}

function FromStudy({ plan, id, facts }: SourceProps & { id: string }) {
  const query = useRun(id);
  const evaluation = query.data?.evaluation;
  const record = evaluation && (
    <Link href={`/runs/${id}/artifacts/${evaluation}?view=lineage`} className="link">
      The evaluator's record and its lineage
    </Link>
  );
  return (
    <>
      <Section title="Record">
        <Facts facts={{ ...facts, Source: record }} />
      </Section>
      <Loaded query={query}>
        {(run) => (
          <>
            <Section title="Code">
              {run.contract.steps?.length ? <Steps steps={run.contract.steps} /> : <ChosenScript run={run} />}
            </Section>
            <Inputs plan={plan} names={Object.values(run.contract.inputs ?? {})} />
          </>
        )}
      </Loaded>
    </>
  );
}

function ChosenScript({ run }: { run: RunState }) {
  return (
    <Loaded query={useCandidates(run.run_id)}>
      {(all) => <Script id={run.run_id} artifact={all.find(({ id }) => id === run.chosen)?.script} />}
    </Loaded>
  );
}

function FromCells({ plan, sources, facts }: SourceProps & { sources: Entry<"tool">[] }) {
  const cells = sources.filter(({ result }) => result?.kind === "cell");
  const views = sources.flatMap(({ result }) => (result?.kind === "view" ? [result] : []));
  const files = sources.flatMap(({ result }) =>
    result?.kind === "cell" ? result.files_given : result?.kind === "reading" ? [result.file] : [],
  );
  return (
    <>
      <Section title="Record">
        <Facts facts={facts} />
      </Section>
      {cells.length > 0 && (
        <Section title="Code">
          {cells.map((cell) => (
            <Code key={cell.id} source={argumentOf(cell, "code")} />
          ))}
        </Section>
      )}
      <Inputs plan={plan} names={[...new Set(files)]}>
        {views.map(({ table, view, rows, artifact }, index) => (
          <li key={index}>
            <Link href={`/plans/${plan.plan_id}/artifacts/${artifact ?? ""}`} className="link">
              {table}
            </Link>{" "}
            <span className="muted">
              {plural(rows, "row")} · {VIEWS[view].label}
            </span>
          </li>
        ))}
      </Inputs>
    </>
  );
}

function Inputs({ plan, names, children = [] }: { plan: PlanState; names: string[]; children?: ReactNode[] }) {
  if (names.length + children.length === 0) return null;
  return (
    <Section title="Input">
      <ul className="stack tight">
        {children}
        {names.map((name) => {
          const hash = plan.attachments.find((attachment) => attachment.name === name)?.profile.sha256;
          return (
            <li key={name} className="verbatim">
              {name}{" "}
              {hash && (
                <code className="muted" title={hash}>
                  SHA-256 {hash.slice(0, 16)}…
                </code>
              )}
            </li>
          );
        })}
      </ul>
    </Section>
  );
}

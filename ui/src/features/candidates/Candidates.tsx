// Candidates: the tree of the search with its scores, and what each one changed of its parent.
import { CircleDot, GitBranch, Telescope } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { useArtifactText, useCandidates } from "@/api/log";
import type { Candidate, CandidateStatus, RunState } from "@/api/schema";
import { Browser, Card, Detail, Empty, Facts, Failed, Loaded, Segments } from "@/components";
import { Script } from "@/features/artifacts/Script";
import type { PaneProps } from "@/features/room/RunRoom";
import { type Look, LookBadge, LookIcon, PROGRESS_LOOKS, unlessStopped } from "@/features/studies/Status";
import { goalOf, metricName, Provenance, ScoreTable, SelfReported } from "@/features/studies/scores";
import { formatScore, inWords, plural } from "@/lib/format";
import { Diff } from "@/viewers/Diff";
import "./candidates.css";

const DEEPEST_INDENT = 5;

const LOOKS: Record<CandidateStatus, Look> = {
  waiting: { ...PROGRESS_LOOKS.queued, label: "Waiting" },
  running: PROGRESS_LOOKS.running,
  built: { label: "Built", tone: "neutral", icon: CircleDot },
  scoring: { ...PROGRESS_LOOKS.running, label: "Scoring" },
  scored: { label: "Scored", tone: "accent", icon: CircleDot },
  explored: { label: "Explored the data", tone: "neutral", icon: Telescope },
  failed: PROGRESS_LOOKS.failed,
  abandoned: PROGRESS_LOOKS.abandoned,
};

const lookOf = ({ status, failure }: Candidate) => unlessStopped(LOOKS[status], failure);

/** For each level below the top, whether the candidate or its ancestor there has a later sibling. */
type Branches = boolean[];

/** Each candidate, followed by those that were made from it. */
function inTreeOrder(all: Candidate[], parent?: string, above?: Branches): (Candidate & { branches: Branches })[] {
  const children = all.filter((candidate) => (candidate.parent ?? undefined) === parent);
  return children.flatMap((child) => {
    const branches = above ? [...above, child !== children.at(-1)] : [];
    return [{ ...child, branches }, ...inTreeOrder(all, child.id, branches)];
  });
}

export default function Candidates({ id, base, run, item }: PaneProps) {
  const leader = run.chosen ?? run.best?.candidate;
  const metric = goalOf(run)?.metric ?? "";
  return (
    <Loaded query={useCandidates(id)}>
      {(candidates) => {
        if (candidates.length === 0) {
          return (
            <Empty icon={GitBranch} title="No candidates yet">
              Each approach that the search tries shows here, under the one that it came from.
            </Empty>
          );
        }
        const tree = inTreeOrder(candidates);
        return (
          <Browser
            label="Candidates"
            base={`${base}/candidates`}
            items={tree}
            chosen={item}
            initial={tree.find(({ id }) => id === leader)}
            heading={
              <p className="row grow muted tree-heading">
                <span className="grow">{plural(tree.length, "candidate")}</span>
                <span className="small truncate">Validation {metricName(metric)}</span>
              </p>
            }
            row={(candidate) => {
              const score = candidate.scores.find(({ name }) => name === metric);
              return (
                <>
                  {candidate.branches.length > 0 && (
                    <span className="branches">
                      {candidate.branches.slice(-DEEPEST_INDENT).map((goesOn, level) => (
                        <span key={level} data-goes-on={goesOn} />
                      ))}
                    </span>
                  )}
                  <LookIcon look={lookOf(candidate)} />
                  <div className="grow">
                    <p className="truncate">{candidate.id}</p>
                    <p className="truncate small muted">{candidate.approach}</p>
                  </div>
                  <div className="number">
                    <p>{score && formatScore(score.value)}</p>
                    {candidate.id === leader && (
                      <p className="small toned tone-accent">{run.chosen ? "Chosen" : "Best"}</p>
                    )}
                  </div>
                </>
              );
            }}
            detail={(candidate) => (
              <CandidateDetail {...{ run, base, candidate }} parent={tree.find(({ id }) => id === candidate.parent)} />
            )}
          />
        );
      }}
    </Loaded>
  );
}

interface CandidateDetailProps {
  run: RunState;
  base: string;
  candidate: Candidate;
  parent?: Candidate;
}

function CandidateDetail({ run, base, candidate, parent }: CandidateDetailProps) {
  const views = [
    ...(parent?.script && candidate.script ? [{ value: "changes", label: `Changes from ${parent.id}` }] : []),
    ...(candidate.script ? [{ value: "code", label: "Code" }] : []),
    { value: "scores", label: "Scores" },
  ];
  const [view, setView] = useState(views[0]?.value ?? "scores");
  const link = (pane: string, id?: string | null) =>
    id && (
      <Link href={`${base}/${pane}/${id}`} className="link">
        {id}
      </Link>
    );
  const summary = (
    <>
      <p className="verbatim">
        {candidate.origin !== "standard" && candidate.origin !== "step" && (
          <span className="muted">In the model's words: </span>
        )}
        {candidate.approach}
      </p>
      <Facts
        inline
        facts={{
          Origin: inWords(candidate.origin),
          Parent: link("candidates", candidate.parent),
          Job: link("jobs", candidate.job),
          Packages: candidate.packages.join(", "),
        }}
      />
      {candidate.failure && <Failed error={candidate.failure} />}
    </>
  );
  return (
    <Detail
      title={candidate.id}
      actions={<LookBadge look={lookOf(candidate)} />}
      summary={summary}
      views={<Segments label="View" value={view} options={views} onChange={setView} />}
    >
      {view === "changes" && parent?.script && candidate.script && (
        <Changes id={run.run_id} before={parent.script} after={candidate.script} />
      )}
      {view === "code" && <Script id={run.run_id} artifact={candidate.script} />}
      {view === "scores" && <Scores candidate={candidate} />}
    </Detail>
  );
}

function Scores({ candidate }: { candidate: Candidate }) {
  return (
    <>
      {candidate.scores.length === 0 ? (
        <p className="muted">The evaluator has given it no validation score.</p>
      ) : (
        <>
          <p className="row small muted">
            <Provenance metric={{ verified: true }} final={false} /> By the evaluator, to guide the search
          </p>
          <Card flush>
            <ScoreTable label="Validation scores" scores={candidate.scores} />
          </Card>
        </>
      )}
      <SelfReported values={candidate.self_reported} />
    </>
  );
}

function Changes({ id, before, after }: { id: string; before: string; after: string }) {
  const [old, current] = [useArtifactText(id, before), useArtifactText(id, after)];
  return <Loaded query={old}>{(a) => <Loaded query={current}>{(b) => <Diff before={a} after={b} />}</Loaded>}</Loaded>;
}

// Each criterion against the verdict, or against the best validation score so far.
import { scaleLinear } from "d3-scale";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Criterion, Metric, RunState } from "@/api/schema";
import { Badge, Card, Section, type Tone } from "@/components";
import { useStudyRecord } from "@/features/conversation/entries";
import { GradeBadge } from "@/features/conversation/grades";
import {
  goalInWords,
  goalOf,
  intervalInWords,
  metricName,
  Provenance,
  ScoreTable,
  standingMetrics,
} from "@/features/studies/scores";
import { formatBeside, formatScore } from "@/lib/format";

/** A `brief` one has the criteria alone. */
export function Criteria({ run, base, brief }: { run: RunState; base: string; brief?: boolean }) {
  const { final, metrics } = standingMetrics(run);
  const others = metrics.filter(({ met, verified }) => met == null && verified);
  const record = final && run.evaluation ? `${base}/artifacts/${run.evaluation}?view=lineage` : undefined;
  const study = useStudyRecord(run);
  const grade = study && final && <GradeBadge grade={study.grade} title={study.reason} />;
  if (run.criteria.length === 0) {
    const title = !goalOf(run) ? "Estimates" : final ? "Final scores" : "Best validation scores";
    const scores = brief ? others.slice(0, 1) : others;
    return scores.length > 0 && <Estimates {...{ title, scores, record, grade }} />;
  }
  return (
    <Card flush>
      <ul className="rows" aria-label="Criteria">
        {run.criteria.map((criterion) => (
          <CriterionRow
            key={criterion.metric}
            criterion={criterion}
            metric={metrics.find(({ name }) => name === criterion.metric)}
            {...{ final, record, grade }}
          />
        ))}
      </ul>
      {others.length > 0 && !brief && (
        // With no holdout, the parameters or effects are what the study is for.
        <details className="other-metrics" open={!run.contract.holdout}>
          <summary>Other {final ? "final" : "validation"} results</summary>
          <ScoreTable label="Other metrics" scores={others} />
        </details>
      )}
    </Card>
  );
}

/** What a study with no criteria has found. Its findings have intervals, and come before its counts. */
function Estimates({
  title,
  scores,
  record,
  grade,
}: { title: string; scores: Metric[] } & Pick<CriterionRowProps, "record" | "grade">) {
  const ordered = scores.toSorted((one, other) => Number(other.low != null) - Number(one.low != null));
  const trace = record && (
    <Link href={record} className="link small">
      Trace to the record, code and input
    </Link>
  );
  return (
    <Section
      title={title}
      actions={
        <>
          {trace}
          {grade}
        </>
      }
    >
      <Card flush>
        <ScoreTable label={title} scores={ordered} />
      </Card>
    </Section>
  );
}

interface CriterionRowProps {
  criterion: Criterion;
  metric?: Metric;
  final: boolean;
  /** The address of the evaluator's record. */
  record?: string;
  /** That of its conversation, which takes the place of the mark of the evaluator. */
  grade?: ReactNode;
}

function CriterionRow({ criterion, metric, final, record, grade }: CriterionRowProps) {
  const tone = !final ? "accent" : metric?.met ? "good" : "bad";
  const value = metric && formatBeside(metric.value, criterion.value);
  const interval = metric && intervalInWords(metric);
  return (
    <li className="criterion">
      <div>
        <p className="truncate">
          <strong>{metricName(criterion.metric)}</strong>{" "}
          <span className="muted">must be {goalInWords(criterion)}</span>
        </p>
        <div className="row">
          {record ? (
            <Link href={record} className="score" title="Trace this number to its evaluator record, code and input">
              {value}
            </Link>
          ) : (
            <span className={metric ? "score" : "score muted"}>{value ?? "–"}</span>
          )}
          {metric && (grade || <Provenance metric={metric} final={final} />)}
          {metric && final && <Badge tone={tone}>{metric.met ? "Met" : "Not met"}</Badge>}
        </div>
      </div>
      {metric && <IntervalBar criterion={criterion} metric={metric} tone={tone} />}
      <p className="small muted criterion-note">
        {!metric && "It has no score yet."}
        {interval && `95% interval ${interval}`}
        {interval && metric.baseline != null && " · "}
        {metric?.baseline != null && `trivial baseline ${formatScore(metric.baseline)}`}
      </p>
    </li>
  );
}

/** The interval on a line, with the side of the threshold that passes tinted. The same numbers stand beside it. */
function IntervalBar({ criterion, metric, tone }: { criterion: Criterion; metric: Metric; tone: Tone }) {
  const [low, high] = [metric.low ?? metric.value, metric.high ?? metric.value];
  const ends = [low, high, metric.value, criterion.value];
  const place = scaleLinear([Math.min(...ends), Math.max(...ends)], [16, 84]);
  const span = (from: number, to: number) => ({ left: `${from}%`, right: `${100 - to}%` });
  const threshold = place(criterion.value);
  return (
    <div className={`interval tone-${tone}`} aria-hidden>
      <span className="passing" style={criterion.op.startsWith(">") ? span(threshold, 100) : span(0, threshold)} />
      <span className="threshold" style={{ left: `${threshold}%` }} data-label={criterion.value} />
      <span className="range" style={span(place(low), place(high))} />
      <span className="point" style={{ left: `${place(metric.value)}%` }} />
    </div>
  );
}

// Scores in words, always with who vouches for them.
import { FlaskConical, MessageSquareQuote, ShieldCheck } from "lucide-react";
import type { Criterion, Metric, RunState, Score } from "@/api/schema";
import { Badge } from "@/components";
import { formatScore } from "@/lib/format";
import "./studies.css";

const METRIC_NAMES: Record<string, string> = { r2: "R²", rmse: "RMSE", mae: "MAE", roc_auc: "ROC AUC" };
export const COMPARISONS = { ">=": "at least", ">": "above", "<=": "at most", "<": "below" };

export const metricName = (name: string) => METRIC_NAMES[name] ?? name;
export const goalInWords = ({ op, value }: Criterion) => `${COMPARISONS[op]} ${value}`;
export const scoreInWords = ({ name, value }: Score) => `${metricName(name)} ${formatScore(value)}`;
export const intervalInWords = ({ low, high }: Score) =>
  low != null && high != null ? `${formatScore(low)} to ${formatScore(high)}` : null;

/** The verdict if there is one, and otherwise the best candidate's validation scores. */
export function standingMetrics(run: RunState) {
  const final = run.metrics.length > 0;
  return { final, metrics: final ? run.metrics : (run.best?.metrics ?? []) };
}

export function Provenance({ metric, final }: { metric: Pick<Metric, "verified">; final: boolean }) {
  if (!metric.verified) return <SelfReportedBadge />;
  return final ? (
    <Badge tone="accent" icon={ShieldCheck} title="The runtime's evaluator computed it in the final test.">
      Verified
    </Badge>
  ) : (
    <Badge icon={FlaskConical} title="The evaluator computed it to guide the search. It is not the verdict.">
      Validation
    </Badge>
  );
}

export function SelfReportedBadge() {
  return (
    <span className="badge self-reported" title="The job said this of itself. It never counts towards a verdict.">
      <MessageSquareQuote />
      Self-reported
    </span>
  );
}

/** What a job said of itself. */
export function SelfReported({ values }: { values: Record<string, number> }) {
  const entries = Object.entries(values);
  if (entries.length === 0) return null;
  return (
    <p className="row wrap small muted">
      <SelfReportedBadge />
      <i className="verbatim">{entries.map(([name, value]) => `${name} ${formatScore(value)}`).join(" · ")}</i>
    </p>
  );
}

export function ScoreTable({ label, scores }: { label: string; scores: Score[] }) {
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          <th>Metric</th>
          <th className="number">Value</th>
          <th className="number">95% interval</th>
          <th className="number">Trivial baseline</th>
        </tr>
      </thead>
      <tbody>
        {scores.map((score) => (
          <tr key={score.name}>
            <th scope="row">{metricName(score.name)}</th>
            <td className="number">{formatScore(score.value)}</td>
            <td className="number muted">{intervalInWords(score) ?? "–"}</td>
            <td className="number muted">{score.baseline == null ? "–" : formatScore(score.baseline)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

// Scores in words, always with who vouches for them.
import { FlaskConical, MessageSquareQuote, Repeat, ShieldCheck } from "lucide-react";
import type { Criterion, RunState, Score } from "@/api/schema";
import { Badge } from "@/components";
import { formatScore, inWords } from "@/lib/format";
import "./studies.css";

const METRIC_NAMES: Record<string, string> = {
  r2: "R²",
  rmse: "RMSE",
  mae: "MAE",
  roc_auc: "ROC AUC",
  f1_macro: "Macro F1",
  "fit.r2": "R² of the fit",
  "fit.rss": "Residual sum of squares",
  "fit.reduced_chi2": "Reduced χ²",
  "compare.units": "Independent units",
  "rerun.match": "Share reproduced",
};
export const COMPARISONS = { ">=": "at least", ">": "above", "<=": "at most", "<": "below" };

/** `fit.parameter[b1]` becomes "Parameter b1". */
export function metricName(name: string) {
  const [, metric = name, subject = ""] = /^(.+?)\[(.*)\]$/s.exec(name) ?? [];
  return `${METRIC_NAMES[metric] ?? inWords(metric.slice(metric.indexOf(".") + 1))} ${subject}`.trimEnd();
}

export const goalInWords = ({ op, value }: Criterion) => `${COMPARISONS[op]} ${value}`;
export const scoreInWords = ({ name, value }: Score) => `${metricName(name)} ${formatScore(value)}`;
export const intervalInWords = ({ low, high }: Score) =>
  low != null && high != null ? `${formatScore(low)} to ${formatScore(high)}` : null;

/** The verdict if there is one, and otherwise the best candidate's validation scores. */
export function standingMetrics(run: RunState) {
  const final = run.metrics.length > 0;
  return { final, metrics: final ? run.metrics : (run.best?.metrics ?? []) };
}

export function Provenance({ metric, final }: { metric: { name?: string; verified: boolean }; final: boolean }) {
  if (metric.name === "rerun.match") {
    return (
      <Badge
        icon={Repeat}
        title="The script was run again in a clean workspace. Its findings are not independently scored."
      >
        Rerun
      </Badge>
    );
  }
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
  const hasBaselines = scores.some(({ baseline }) => baseline != null);
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          <th>Metric</th>
          <th className="number">Value</th>
          <th className="number">95% interval</th>
          {hasBaselines && <th className="number">Trivial baseline</th>}
        </tr>
      </thead>
      <tbody>
        {scores.map((score) => (
          <tr key={score.name}>
            <th scope="row">{metricName(score.name)}</th>
            <td className="number">{formatScore(score.value)}</td>
            <td className="number muted">{intervalInWords(score) ?? "–"}</td>
            {hasBaselines && (
              <td className="number muted">{score.baseline == null ? "–" : formatScore(score.baseline)}</td>
            )}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** What ranks a run's candidates. A study that only estimates has nothing. */
export const goalOf = (run: RunState) => run.criteria[0] ?? run.aim;

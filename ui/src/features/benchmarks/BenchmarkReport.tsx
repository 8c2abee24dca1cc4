// One benchmark: its rates, its integrity checks, and each trial with the way to its study.
import { useQuery } from "@tanstack/react-query";
import { Pause, Play } from "lucide-react";
import { Link } from "wouter";
import { api, body } from "@/api/client";
import { forWindow } from "@/api/problem";
import type { Benchmark, BenchmarkTally, BenchmarkTask, BenchmarkTrial, TrialOutcome } from "@/api/schema";
import { Badge, Bullets, Button, Card, Facts, Failed, Loaded, Notice, Page, Section, type Tone } from "@/components";
import { metricName } from "@/features/studies/scores";
import { formatCompact, formatCost, formatDuration, formatScore, inWords } from "@/lib/format";
import { REFRESH_MS, rateOf, Standing } from "./standing";
import "./benchmarks.css";

const TONES: Record<TrialOutcome, Tone> = { success: "good", miss: "bad", not_run: "warn", pending: "neutral" };

export default function BenchmarkReport({ id }: { id: string }) {
  const own = { params: { path: { id } } };
  const query = useQuery({
    queryKey: ["benchmarks", id],
    queryFn: () => body(api.GET("/api/v1/benchmarks/{id}", own)),
    refetchInterval: ({ state }) => Boolean(state.data?.activity) && REFRESH_MS,
  });
  const refresh = () => query.refetch();
  const report = query.data;
  const actions = report && (
    <>
      <Standing of={report} />
      {report.activity ? (
        <Button icon={Pause} onClick={() => api.POST("/api/v1/benchmarks/{id}/stop", own).then(refresh)}>
          Stop
        </Button>
      ) : (
        <Button icon={Play} onClick={() => api.POST("/api/v1/benchmarks", { body: report.request }).then(refresh)}>
          {report.unfinished ? "Resume" : "Check again"}
        </Button>
      )}
    </>
  );
  return (
    <Page title={report?.name ?? "Benchmark"} actions={actions}>
      <div className="scroll">
        <div className="column stack loose benchmarks">
          <Loaded query={query}>{(report) => <Report report={report} />}</Loaded>
        </div>
      </div>
    </Page>
  );
}

function Report({ report }: { report: Benchmark }) {
  return (
    <>
      <Notice tone={report.valid ? "neutral" : "bad"} role="status" title={report.headline}>
        <p className="verbatim">
          {report.label}. {report.activity}
        </p>
      </Notice>
      {report.failure && <Failed tone="warn" error={report.failure} />}
      <Section
        title="Verified success"
        description="The mean over tasks. Its 95% interval takes a task as one observation, however many seeds it has."
      >
        <Tallies tallies={[report.overall, ...report.difficulties]} />
      </Section>
      <Section title="Integrity">
        <Card>
          {report.integrity.map(({ rule, title, examined, findings }) => (
            <div key={rule} className="stack tight verbatim">
              <div className="row">
                <Badge tone={findings.length ? "bad" : "good"}>{findings.length ? "Failed" : "Passed"}</Badge>
                <span className="grow">{title}</span>
                <span className="muted">{examined}</span>
              </div>
              {findings.length > 0 && <Bullets sentences={findings} />}
            </div>
          ))}
        </Card>
      </Section>
      <Section title="Trials" description="A trial that was not run counts for nothing.">
        <Card flush>
          <table aria-label="Trials">
            {report.tasks.map((task) => (
              <Task key={task.name} task={task} trials={report.trials.filter((it) => it.task === task.name)} />
            ))}
          </table>
        </Card>
      </Section>
      <Facts facts={{ "Result folder": report.folder, "Frozen spec": <code>{report.sha256}</code> }} />
    </>
  );
}

/** An amount that is not known is never shown as zero. */
function atLeast(amount: number, unavailable: boolean, format: (amount: number) => string) {
  if (!unavailable) return format(amount);
  return amount > 0 ? `≥ ${format(amount)}` : "unavailable";
}

const COLUMNS: Record<string, (tally: BenchmarkTally) => string> = {
  Trials: (it) => `${it.trials_run} of ${it.trials}`,
  Success: rateOf,
  Conclusive: (it) => `${it.conclusive} of ${it.successes}`,
  "By a model": (it) => `${it.by_model} of ${it.successes}`,
  Tokens: (it) => atLeast(it.tokens, it.tokens_unavailable, formatCompact),
  "Est. cost": (it) => atLeast(it.cost_usd, it.cost_unavailable, formatCost) + (it.cost_assumed ? " (assumed)" : ""),
  Time: (it) => formatDuration(it.seconds * 1000),
};

function Tallies({ tallies }: { tallies: BenchmarkTally[] }) {
  return (
    <Card flush>
      <table aria-label="Rates">
        <thead>
          <tr>
            <th>Tasks</th>
            {Object.keys(COLUMNS).map((heading) => (
              <th key={heading} className="number">
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {tallies.map((tally) => (
            <tr key={tally.name}>
              <th scope="row">{inWords(tally.name)}</th>
              {Object.entries(COLUMNS).map(([heading, cell]) => (
                <td key={heading} className="number">
                  {cell(tally)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}

function Task({ task, trials }: { task: BenchmarkTask; trials: BenchmarkTrial[] }) {
  const criteria = task.criteria.map(({ metric, op, value }) => `${metricName(metric)} ${op} ${value}`);
  return (
    <tbody>
      <tr className="task">
        <th scope="rowgroup" colSpan={3} title={task.objective}>
          <strong>{task.name}</strong>{" "}
          <span className="muted">
            {[task.difficulty, task.optional && "optional", ...criteria].filter(Boolean).join(" · ")}
          </span>
        </th>
        <td className="number">{rateOf(task)}</td>
      </tr>
      {trials.map(({ seed, run_id, plan_id, outcome, conclusive, metrics, failure, seconds }) => (
        <tr key={seed}>
          <th scope="row" className="seed">
            {run_id || plan_id ? (
              <Link
                href={plan_id ? `/plans/${plan_id}` : `/runs/${run_id}`}
                className="link"
                aria-label={`Open ${task.name}, seed ${seed}`}
              >
                Seed {seed}
              </Link>
            ) : (
              `Seed ${seed}`
            )}
          </th>
          <td className="outcome">
            {outcome === "success" && !conclusive ? (
              <Badge tone="warn">Success, not conclusive</Badge>
            ) : (
              <Badge tone={TONES[outcome]}>{inWords(outcome)}</Badge>
            )}
          </td>
          <td className="verbatim">
            {metrics.map(({ name, value }) => `${metricName(name)} ${formatScore(value)}`).join(", ") ||
              failure?.message}
            {outcome === "not_run" && ` ${forWindow(failure?.hint)}`}
          </td>
          <td className="number muted">{(run_id || plan_id) && formatDuration(seconds * 1000)}</td>
        </tr>
      ))}
    </tbody>
  );
}

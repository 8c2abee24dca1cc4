// Two runs side by side: results, spending, and how their contracts differ.
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useContractText, useRun } from "@/api/log";
import type { RunState } from "@/api/schema";
import { Card, Loaded, Page, Section } from "@/components";
import { formatCount, formatDate, formatScore } from "@/lib/format";
import { Diff } from "@/viewers/Diff";
import { BUDGET_ITEMS, usedInWords } from "./budget";
import { ComparedFiles } from "./ComparedFiles";
import { StatusBadge } from "./Status";
import { goalInWords, intervalInWords, metricName, Provenance, standingMetrics } from "./scores";

export default function Compare({ left, right }: { left: string; right: string }) {
  const [first, second] = [useRun(left), useRun(right)];
  const [before, after] = [useContractText(left), useContractText(right)];
  return (
    <Page title="Compare studies">
      <div className="scroll padded stack loose compare">
        <Loaded query={first}>{(a) => <Loaded query={second}>{(b) => <Table runs={[a, b]} />}</Loaded>}</Loaded>
        <Section title="Data and scripts">
          <ComparedFiles left={left} right={right} />
        </Section>
        <Section title="Contracts" description="Scores compare fairly only where the data and the split are the same.">
          <Loaded query={before}>
            {(a) => (
              <Loaded query={after}>{(b) => <Diff before={a} after={b} same="The contracts read the same." />}</Loaded>
            )}
          </Loaded>
        </Section>
      </div>
    </Page>
  );
}

function scoreCell(run: RunState, name: string) {
  const { final, metrics } = standingMetrics(run);
  const metric = metrics.find((metric) => metric.name === name);
  return (
    metric && (
      <div className="row">
        <strong>{formatScore(metric.value)}</strong>
        <span className="muted grow truncate">{intervalInWords(metric)}</span>
        {/* Its grade is its conversation's to give. */}
        {!(final && run.plan_id) && <Provenance metric={metric} final={final} />}
      </div>
    )
  );
}

function Table({ runs }: { runs: RunState[] }) {
  const metrics = new Set(runs.flatMap((run) => standingMetrics(run).metrics.map(({ name }) => name)));
  const row = (name: string, cell: (run: RunState) => ReactNode) => (
    <tr key={name}>
      <th scope="row" className="muted truncate">
        {name}
      </th>
      {runs.map((run, side) => (
        <td key={side}>{cell(run) ?? <span className="muted">–</span>}</td>
      ))}
    </tr>
  );
  return (
    <Card flush>
      <table aria-label="Comparison">
        <tbody>
          {row("Study", (run) => (
            <Link href={`/runs/${run.run_id}`} className="link verbatim">
              {run.objective}
            </Link>
          ))}
          {row("Status", (run) => (
            <StatusBadge of={run} />
          ))}
          {row("Criteria", (run) => run.criteria.map((it) => `${metricName(it.metric)} ${goalInWords(it)}`).join(", "))}
          {[...metrics].map((name) => row(metricName(name), (run) => scoreCell(run, name)))}
          {row("Test rows", (run) => run.rows && formatCount(run.rows.test))}
          {row("Looks at the table", (run) => run.looks)}
          {row("Candidates", (run) => formatCount(run.candidates))}
          {BUDGET_ITEMS.map(({ key, label, format }) => row(label, (run) => usedInWords(run.budget[key], format)))}
          {row("Started", (run) => formatDate(run.created_at))}
        </tbody>
      </table>
    </Card>
  );
}

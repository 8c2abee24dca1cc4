// The first criterion's score over the time of the search.
import { useCandidates } from "@/api/log";
import type { RunState, Score } from "@/api/schema";
import { Section } from "@/components";
import { goalOf, metricName, scoreInWords } from "@/features/studies/scores";
import { formatDuration } from "@/lib/format";
import { useNow } from "@/lib/hooks";
import { Chart, type Dot, type Point } from "@/viewers/Chart";

type ScoreDot = Dot & Score;

/** The best so far, as steps. */
function bestSoFar(dots: Dot[], better: (a: number, b: number) => number, end: number) {
  const line: Point[] = [];
  for (const { x, y } of dots) {
    const best = line.at(-1)?.y ?? y;
    line.push({ x, y: best }, { x, y: better(best, y) });
  }
  return [...line, ...line.slice(-1).map(({ y }) => ({ x: end, y }))];
}

export function ScoreChart({ run }: { run: RunState }) {
  const { data: candidates = [] } = useCandidates(run.run_id);
  const now = useNow(run.clock_running);
  const criterion = goalOf(run);
  const threshold = run.criteria[0]?.value;
  const secondsTo = (time: string | number) => (new Date(time).getTime() - Date.parse(run.created_at)) / 1000;
  const dots = candidates
    .flatMap(({ id, scores, finished_at }): ScoreDot[] => {
      const score = scores.find(({ name }) => name === criterion?.metric);
      if (!score || !finished_at) return [];
      const title = `${id}: ${scoreInWords(score)} on validation`;
      return [{ ...score, x: secondsTo(finished_at), y: score.value, title, className: "tone-accent" }];
    })
    .sort((a, b) => a.x - b.x);
  if (!criterion || dots.length === 0) return null;

  const end = Math.max(secondsTo(run.clock_running ? now : run.updated_at), ...dots.map(({ x }) => x));
  const better = criterion.op.startsWith(">") ? Math.max : Math.min;
  const line = bestSoFar(dots, better, end);
  const test = run.metrics.find(({ name }) => name === criterion.metric);
  const testTone = test?.met === false ? "tone-bad" : "tone-good";
  const final = test
    ? [{ ...test, x: end, y: test.value, title: `Final test: ${scoreInWords(test)}`, className: testTone }]
    : [];
  // One wild candidate must not flatten the rest. The axis spans the goal, the best, and all that beat the baseline.
  const beatsBaseline = ({ y, baseline }: ScoreDot) => baseline == null || better(y, baseline) === y;
  const best = [...dots.filter(({ y }) => y === line.at(-1)?.y), ...final];
  const range = [
    ...(threshold === undefined ? [] : [threshold]),
    ...dots.filter(beatsBaseline).map(({ y }) => y),
    ...best.flatMap(({ y, low, high }) => [y, low ?? y, high ?? y]),
  ];

  const legend = (
    <p className="legend small muted">
      <span className="tone-accent">Validation</span>
      {test && <span className={testTone}>Final test</span>}
      {threshold !== undefined && <span className="goal">Goal</span>}
    </p>
  );
  return (
    <Section title={`${metricName(criterion.metric)} over time`} actions={legend}>
      <Chart
        label={`Validation ${metricName(criterion.metric)} of each candidate, and the best so far`}
        height={190}
        line={line}
        dots={[...dots, ...final]}
        range={range}
        level={threshold}
        unitX={end > 7200 ? 3600 : end > 120 ? 60 : 1}
        formatX={(seconds) => (seconds < 60 ? `${seconds} s` : formatDuration(seconds * 1000))}
      />
    </Section>
  );
}

// What ran in parallel: model calls, candidates' jobs and the evaluator's jobs, on one axis of time.
import { Link } from "wouter";
import { isOpen, type Standing, useCalls, useJobs } from "@/api/log";
import type { JobView, ModelCall, Progress } from "@/api/schema";
import { callTitle } from "@/features/calls/title";
import { PROGRESS_LOOKS } from "@/features/studies/Status";
import { formatClock, formatDuration } from "@/lib/format";
import { useNow } from "@/lib/hooks";

interface Bar {
  href: string;
  title: string;
  /** Short enough to stand in the bar. */
  label: string;
  status: Progress;
  start: number;
  end: number;
}

/** Puts each bar in the first lane that is free by its start. */
function pack(bars: Bar[]) {
  const lanes: Bar[][] = [];
  for (const bar of bars.toSorted((a, b) => a.start - b.start)) {
    const free = lanes.find((lane) => (lane.at(-1)?.end ?? 0) <= bar.start);
    if (free) free.push(bar);
    else lanes.push([bar]);
  }
  return lanes;
}

export function Lanes({
  id,
  standing,
  base,
  since,
  until,
}: {
  id: string;
  standing: Standing;
  base: string;
  since?: string;
  until?: string;
}) {
  const { data: jobs = [] } = useJobs(id);
  const { data: calls = [] } = useCalls(id);
  const now = useNow([...jobs, ...calls].some(isOpen));
  const span = (item: { status: Progress; started_at: string }, milliseconds: number) => {
    const start = Date.parse(item.started_at);
    return { status: item.status, start, end: isOpen(item) ? Math.max(start, now) : start + milliseconds };
  };
  const jobBar = (job: JobView): Bar => ({
    href: `jobs/${job.id}`,
    title: job.title,
    label: job.candidate ?? job.title,
    ...span(job, job.duration_ms ?? 0),
  });
  const callBar = (call: ModelCall): Bar => ({
    href: `calls/${call.id}`,
    title: callTitle(call),
    label: call.purpose.kind === "candidate" ? call.purpose.candidate : callTitle(call),
    ...span(call, call.latency_ms),
  });
  const groups = {
    "Model calls": calls.map(callBar),
    Jobs: jobs.filter(({ task }) => !task).map(jobBar),
    Evaluator: jobs.filter(({ task }) => task).map(jobBar),
  };
  const last = Math.max(
    Date.parse(standing.updated_at),
    ...Object.values(groups).flatMap((bars) => bars.map(({ end }) => end)),
  );
  const from = Math.max(Date.parse(standing.created_at), Date.parse(since ?? "") || 0);
  const to = Math.max(from + 1, Math.min(last, Date.parse(until ?? "") || last));
  const percent = (time: number) => (100 * (Math.min(to, Math.max(from, time)) - from)) / (to - from);

  return (
    <section className="lanes" aria-label="Lanes">
      {Object.entries(groups).map(([name, bars]) => (
        <div key={name} className="lane-group">
          <h2>{name}</h2>
          <div>
            {pack(bars.filter(({ start, end }) => end >= from && start <= to)).map((lane, index) => (
              <div key={index} className="lane">
                {lane.map(({ href, title, label, status, start, end }) => (
                  <Link
                    key={href}
                    href={`${base}/${href}`}
                    aria-label={title}
                    className={`tone-${PROGRESS_LOOKS[status].tone}`}
                    title={`${title}: ${PROGRESS_LOOKS[status].label}, ${formatDuration(end - start)}`}
                    style={{ left: `${percent(start)}%`, width: `${percent(end) - percent(start)}%` }}
                  >
                    <span className="truncate">{label.replace("candidate-", "#")}</span>
                  </Link>
                ))}
              </div>
            ))}
          </div>
        </div>
      ))}
      <p className="lane-axis">
        <span>{formatClock(from)}</span>
        <span>{formatDuration(to - from)}</span>
        <span>{formatClock(to)}</span>
      </p>
    </section>
  );
}

// A curve for each metric that a job writes to progress.jsonl. All of it is the job's own word.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartLine } from "lucide-react";
import { api, body } from "@/api/client";
import { isOpen, type LogEvent } from "@/api/log";
import type { JobView } from "@/api/schema";
import { Empty, Loaded } from "@/components";
import { SelfReportedBadge } from "@/features/studies/scores";
import { formatClock, formatScore } from "@/lib/format";
import { Chart, type Point } from "@/viewers/Chart";

const MOST_CURVES = 12;

/** Against the count of events, since lines that are read together share one time. */
function curvesOf(events: LogEvent[]) {
  const curves = new Map<string, Point[]>();
  const first = events[0]?.seq ?? 0;
  for (const event of events) {
    if (event.type !== "job.progress") continue;
    for (const [name, y] of Object.entries(event.data.metrics)) {
      if (!curves.has(name)) curves.set(name, []);
      curves.get(name)?.push({ x: event.seq - first, y });
    }
  }
  return [...curves].slice(0, MOST_CURVES);
}

const clockAt = (events: { seq: number; time: string }[]) => (x: number) =>
  formatClock(events.find(({ seq }) => seq - (events[0]?.seq ?? 0) >= x)?.time ?? events[0]?.time ?? 0);

export function Curves({ id, job }: { id: string; job: JobView }) {
  const query = useQuery({
    queryKey: ["progress", id, job.id, job.status],
    queryFn: () => body(api.GET("/api/v1/runs/{id}/jobs/{job}/progress", { params: { path: { id, job: job.id } } })),
    placeholderData: keepPreviousData,
    refetchInterval: isOpen(job) && 1000,
  });
  return (
    <Loaded query={query}>
      {({ items }) =>
        items.length === 0 ? (
          <Empty icon={ChartLine} title="No progress reported">
            A job draws curves here by adding lines to progress.jsonl.
          </Empty>
        ) : (
          <>
            <p className="row muted">
              <SelfReportedBadge />
              <i className="truncate">{items.at(-1)?.summary}</i>
            </p>
            <div className="curves">
              {curvesOf(items as LogEvent[]).map(([name, line]) => (
                <figure key={name}>
                  <figcaption className="row muted">
                    <span className="truncate">{name}</span>
                    <i>{formatScore(line.at(-1)?.y ?? 0)}</i>
                  </figcaption>
                  {line.length > 1 && (
                    <Chart
                      label={`Self-reported ${name}`}
                      height={150}
                      line={line}
                      formatX={clockAt(items)}
                      selfReported
                    />
                  )}
                </figure>
              ))}
            </div>
          </>
        )
      }
    </Loaded>
  );
}

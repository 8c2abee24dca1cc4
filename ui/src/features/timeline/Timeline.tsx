// Timeline: the whole log, filtered by the runtime. The filters live in the address.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ArrowUpToLine, ChartNoAxesGantt, CircleAlert, Clock } from "lucide-react";
import { useEffect, useState } from "react";
import { api, body } from "@/api/client";
import { logGrowth } from "@/api/stream";
import { Button, Loaded, SearchBox, Segments, toast } from "@/components";
import type { LogPaneProps } from "@/features/room/RunRoom";
import { formatCompact, inWords } from "@/lib/format";
import { useUrlQuery } from "@/lib/hooks";
import { throttle } from "@/lib/throttle";
import { EventList } from "./EventList";
import { Lanes } from "./Lanes";
import { type EventQuery, useReader } from "./reader";
import { TimeRange } from "./TimeRange";

const FILTERS = ["all", "failures", "jobs", "model_calls", "artifacts", "decisions"] as const;

function useCounts(id: string, { q, since, until }: EventQuery) {
  const { data, refetch } = useQuery({
    queryKey: ["counts", id, q, since, until],
    queryFn: () =>
      body(api.GET("/api/v1/runs/{id}/event-counts", { params: { path: { id }, query: { q, since, until } } })),
    placeholderData: keepPreviousData,
  });
  useEffect(() => logGrowth.subscribe(throttle(refetch, 400)), [refetch]);
  return data;
}

/** The runtime takes one filter at a time, so each of the two is asked in turn for its next event. */
async function firstFailure(id: string, query: EventQuery) {
  async function firstFrom(seq: number, filter: EventQuery["filter"]) {
    const params = { path: { id }, query: { ...query, filter, after: seq - 1, limit: 1 } };
    return (await body(api.GET("/api/v1/runs/{id}/events", { params }))).items[0]?.seq;
  }
  for (let from: number | undefined = 1; from; ) {
    const failure = await firstFrom(from, "failures");
    from = failure && (await firstFrom(failure, query.filter));
    if (from === failure) return failure;
  }
}

export default function Timeline({ id, base, standing }: LogPaneProps) {
  const [url, setUrl] = useUrlQuery();
  const read = (name: string) => url.get(name) ?? undefined;
  const query = {
    filter: read("filter") as EventQuery["filter"],
    q: read("q"),
    since: read("since"),
    until: read("until"),
  };
  const marked = Number(url.get("at")) || undefined;
  const lanes = url.has("lanes");
  const ranged = Boolean(query.since || query.until);
  const [choosingRange, setChoosingRange] = useState(ranged);
  const counts = useCounts(id, query);
  const reader = useReader(id, query, marked ?? "end");
  const { data, error } = reader.state.use();
  const narrow = (values: Record<string, string | null>) => setUrl({ ...values, at: null });

  async function showFirstFailure() {
    const seq = await firstFailure(id, query);
    if (!seq) return toast("None of these events is a failure.");
    setUrl({ at: String(seq) });
    await reader.jump(seq);
  }

  function toggleRange() {
    if (choosingRange) narrow({ since: null, until: null });
    setChoosingRange(!choosingRange);
  }

  return (
    <>
      <div className="toolbar timeline-tools">
        <Segments
          label="Filter"
          value={query.filter ?? "all"}
          options={FILTERS.map((value) => ({
            value,
            label: inWords(value),
            count: counts && formatCompact(counts[value]),
          }))}
          onChange={(filter) => narrow({ filter: filter === "all" ? null : filter })}
        />
        <SearchBox label="Search events" value={query.q ?? ""} onChange={(q) => narrow({ q })} />
        <div className="row">
          <Button variant="quiet" icon={Clock} label="Time range" pressed={choosingRange} onClick={toggleRange} />
          <Button
            variant="quiet"
            icon={ChartNoAxesGantt}
            label="Lanes"
            pressed={lanes}
            onClick={() => setUrl({ lanes: lanes ? null : "1" })}
          />
          <Button
            variant="quiet"
            icon={CircleAlert}
            label="Go to the first failure"
            disabledBecause={!counts?.failures && "There is no failure to go to."}
            onClick={showFirstFailure}
          />
          <Button variant="quiet" icon={ArrowUpToLine} label="Go to the start" onClick={() => reader.jump("start")} />
        </div>
      </div>
      {choosingRange && <TimeRange standing={standing} since={query.since} until={query.until} onChange={narrow} />}
      {lanes && <Lanes id={id} standing={standing} base={base} since={query.since} until={query.until} />}
      <Loaded query={{ data, error, refetch: reader.catchUp }}>
        {(shown) => (
          <EventList
            {...{ id, standing, base, reader, shown, marked }}
            partial={Boolean(query.q || query.until)}
            onMark={(seq) => setUrl({ at: seq ? String(seq) : null })}
          />
        )}
      </Loaded>
    </>
  );
}

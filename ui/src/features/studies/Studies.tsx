// The list of conversations and runs: search, filter, archive, and choose two to compare.
import { Archive, Columns2, FlaskConical, PackageOpen, SearchX, SquarePen } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import type { PlanState, RunState, Status } from "@/api/schema";
import { Button, Empty, Loaded, Page, SearchBox } from "@/components";
import { FoundWithin } from "@/features/search/FoundWithin";
import { useFound } from "@/features/search/found";
import { formatAge, formatDate, formatScore, plural } from "@/lib/format";
import { useNow, useUrlQuery } from "@/lib/hooks";
import { ArchiveButton } from "./ArchiveButton";
import { costInWords } from "./budget";
import { inListOrder, useConversations, useRuns } from "./queries";
import { STATUS_LOOKS, StatusBadge, StatusIcon } from "./Status";
import { goalOf, metricName, Provenance, standingMetrics } from "./scores";

export function Studies() {
  const [url, setUrl] = useUrlQuery();
  const [, navigate] = useLocation();
  const [picked, setPicked] = useState<string[]>([]);
  const now = useNow(true);
  const q = url.get("q") ?? "";
  const status = (url.get("status") ?? undefined) as Status | undefined;
  const archived = url.has("archived");
  const { query, runs = [] } = useRuns({ q, status, archived });
  const { query: older, conversations: plans } = useConversations({ q, status, archived });
  const unfinished = [query, older].filter(({ hasNextPage }) => hasNextPage);
  const listed = [...runs.map((run) => run.run_id), ...plans.map((plan) => plan.plan_id)];
  const within = useFound(q.trim()).found.filter(
    (study) => (!status || study.status === status) && !listed.includes(study.run_id ?? study.plan_id ?? ""),
  );
  const pick = (id: string) => setPicked(picked.includes(id) ? picked.filter((it) => it !== id) : [...picked, id]);

  const compare = (
    <Button
      icon={Columns2}
      disabledBecause={picked.length !== 2 && "Tick exactly two studies to compare them."}
      onClick={() => navigate(`/compare/${picked.join("/")}`)}
    >
      Compare
    </Button>
  );

  return (
    <Page
      title="Studies"
      actions={
        <>
          <Link href="/crate" className="button plain">
            <PackageOpen />
            Open a crate
          </Link>
          {compare}
        </>
      }
    >
      <div className="toolbar">
        <SearchBox label="Search studies" value={q} onChange={(q) => setUrl({ q })} />
        <select aria-label="Status" value={status ?? ""} onChange={(event) => setUrl({ status: event.target.value })}>
          <option value="">Any status</option>
          {Object.entries(STATUS_LOOKS).map(([value, { label }]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
        <span className="push" />
        <Button
          variant="quiet"
          icon={Archive}
          pressed={archived}
          onClick={() => setUrl({ archived: archived ? "" : "1" })}
        >
          Archived
        </Button>
      </div>
      <Loaded query={query}>
        {() =>
          listed.length + within.length === 0 ? (
            <NoStudies filtered={Boolean(q || status || archived)} />
          ) : (
            <div className="scroll">
              <table className="studies" aria-label="Studies" hidden={listed.length === 0}>
                <thead>
                  <tr>
                    <td className="pick" />
                    <th>Study</th>
                    <th className="status">Status</th>
                    <th className="result">Result</th>
                    <th className="cost number">Est. cost</th>
                    <th className="age number">Started</th>
                    <td className="archive" />
                  </tr>
                </thead>
                <tbody>
                  {inListOrder([...plans, ...runs]).map((study) =>
                    "request" in study ? (
                      <PlanRow key={study.plan_id} plan={study} now={now} archived={archived} />
                    ) : (
                      <RunRow
                        key={study.run_id}
                        run={study}
                        {...{ now, archived, pick }}
                        picked={picked.includes(study.run_id)}
                      />
                    ),
                  )}
                </tbody>
              </table>
              {unfinished.length > 0 && (
                <div className="padded">
                  <Button onClick={() => Promise.all(unfinished.map((list) => list.fetchNextPage()))}>
                    Show older studies
                  </Button>
                </div>
              )}
              <FoundWithin found={within} words={q.trim()} />
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}

function PlanRow({ plan, now, archived }: { plan: PlanState; now: number; archived: boolean }) {
  return (
    <tr>
      <td />
      <th scope="row">
        <Link href={`/plans/${plan.plan_id}`} className="row" data-row>
          <StatusIcon of={plan} />
          <span className="truncate">{plan.request}</span>
        </Link>
      </th>
      <td>
        <StatusBadge of={plan} />
      </td>
      <td className="muted">Conversation</td>
      <td className="number muted">{costInWords(plan)}</td>
      <td className="age number muted">{formatAge(plan.created_at, now)}</td>
      <td className="archive">
        <ArchiveButton id={plan.plan_id} status={plan.status} archived={archived} variant="quiet" />
      </td>
    </tr>
  );
}

interface RunRowProps {
  run: RunState;
  now: number;
  archived: boolean;
  picked: boolean;
  pick: (id: string) => void;
}

function RunRow({ run, now, archived, picked, pick }: RunRowProps) {
  const { final, metrics } = standingMetrics(run);
  const main = goalOf(run) ? metrics[0] : undefined;
  const estimates = main ? 0 : metrics.filter(({ low }) => low != null).length;
  return (
    <tr>
      <td>
        <input
          type="checkbox"
          aria-label={`Compare ${run.objective}`}
          checked={picked}
          onChange={() => pick(run.run_id)}
        />
      </td>
      <th scope="row">
        <Link href={`/runs/${run.run_id}`} className="row" title={run.objective} data-row>
          <StatusIcon of={run} />
          <span className="truncate">{run.objective}</span>
        </Link>
      </th>
      <td>
        <StatusBadge of={run} />
      </td>
      <td>
        {estimates > 0 && <span className="muted">{plural(estimates, "estimate")}</span>}
        {main && (
          <div className="row">
            <span className="truncate muted" title={metricName(main.name)}>
              {metricName(main.name)}
            </span>
            <span className="number">{formatScore(main.value)}</span>
            {/* Its grade is its conversation's to give. */}
            {!(final && run.plan_id) && <Provenance metric={main} final={final} />}
          </div>
        )}
      </td>
      <td className="number muted">{costInWords(run)}</td>
      <td className="age number muted" title={formatDate(run.created_at)}>
        {formatAge(run.created_at, now)}
      </td>
      <td className="archive">
        <ArchiveButton
          id={run.run_id}
          status={run.status}
          archived={archived}
          variant="quiet"
          onDone={() => picked && pick(run.run_id)}
        />
      </td>
    </tr>
  );
}

function NoStudies({ filtered }: { filtered: boolean }) {
  if (filtered) return <Empty icon={SearchX} title="No study matches" />;
  return (
    <Empty icon={FlaskConical} title="No studies yet">
      Describe what you want to find out, or try the example.
      <Link href="/" className="button primary">
        <SquarePen />
        Ask a question
      </Link>
    </Empty>
  );
}

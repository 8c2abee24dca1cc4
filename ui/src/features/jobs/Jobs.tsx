// Jobs: what each uses, prints and reports, with its code and a way to stop it.
import { SquareTerminal } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { isOpen, type Standing, useJobs } from "@/api/log";
import type { JobView, RunState } from "@/api/schema";
import { Browser, Detail, Empty, Facts, Failed, Loaded, Notice, Segments } from "@/components";
import { Script } from "@/features/artifacts/Script";
import type { LogPaneProps } from "@/features/room/RunRoom";
import { LookBadge, LookIcon, PROGRESS_LOOKS, STATUS_LOOKS, unlessStopped } from "@/features/studies/Status";
import { formatBytes, formatClock, formatDuration, plural } from "@/lib/format";
import { Curves } from "./Curves";
import { Output } from "./Output";
import { inWords, placeOf, QueueNotice } from "./Queue";
import { StopButton } from "./StopButton";
import "./jobs.css";

const ONLY_OWN_JOBS = "Only the runtime's own jobs are running, and this leaves them alone.";
const OWN_JOB = "The study cannot go on without the runtime's own jobs. Pause or cancel it instead.";

/** The log has it as running, but a crash cut it off, and its end is recorded only once the study goes on. */
const isCutOff = (job: JobView, { status, current_terminal_failure: failure }: Standing) =>
  job.status === "running" && !job.live && (status === "INTERRUPTED" || failure?.code === "RUNTIME_UNAVAILABLE");

const lookOf = (job: JobView, standing: Standing) =>
  isCutOff(job, standing) ? STATUS_LOOKS.INTERRUPTED : unlessStopped(PROGRESS_LOOKS[job.status], job.failure);

function durationOf({ live, duration_ms }: JobView) {
  const milliseconds = live ? live.seconds * 1000 : duration_ms;
  return milliseconds == null ? null : formatDuration(milliseconds);
}

/** A job that was set aside, as when Slurm pre-empts it, tells why. One that the runtime stopped does not. */
const hasFailure = ({ status, failure }: JobView) => failure && (status === "failed" || failure.code !== "JOB_STOPPED");

export default function Jobs({ id, base, item, standing, run }: LogPaneProps & { run?: RunState }) {
  return (
    <Loaded query={useJobs(id)}>
      {(jobs) => {
        const running = jobs.filter((job) => isOpen(job) && !isCutOff(job, standing));
        const waiting = running.filter(placeOf).length;
        if (jobs.length === 0) {
          return (
            <Empty icon={SquareTerminal} title="No jobs yet">
              Each script runs in a sandbox, and shows here with its output.
            </Empty>
          );
        }
        const heading = (
          <>
            <span className="grow muted list-count">
              {plural(jobs.length, "job")}
              {running.length > waiting && `, ${running.length - waiting} running`}
              {waiting > 0 && `, ${waiting} queued`}
            </span>
            <StopButton
              id={id}
              run={run}
              disabledBecause={
                running.length === 0
                  ? "No job is running."
                  : !running.some((job) => job.stops_with_all) && ONLY_OWN_JOBS
              }
            />
          </>
        );
        return (
          <Browser
            label="Jobs"
            base={`${base}/jobs`}
            items={jobs}
            chosen={item}
            initial={running[0] ?? jobs.findLast(({ task, status }) => !task && status !== "abandoned")}
            heading={heading}
            row={(job) => (
              <>
                <LookIcon look={lookOf(job, standing)} />
                <div className="grow">
                  <p className="truncate">{job.title}</p>
                  <p className="truncate small muted">
                    {job.id}
                    {job.status === "queued" && job.queue && ` · ${inWords(job.queue)}`}
                    {job.task && ` · ${job.candidate ?? "the runtime's own"}`}
                    {job.live?.quiet && <span className="toned tone-warn"> · quiet</span>}
                    {hasFailure(job) && ` · ${job.failure?.code}`}
                  </p>
                </div>
                <span className="number small muted">{durationOf(job)}</span>
              </>
            )}
            detail={(job) => <JobDetail {...{ id, base, job, standing, run }} />}
          />
        );
      }}
    </Loaded>
  );
}

function JobDetail({ id, base, job, standing, run }: LogPaneProps & { job: JobView; run?: RunState }) {
  const [view, setView] = useState(job.failure && job.stderr?.size ? "stderr" : "stdout");
  const { live } = job;
  const place = placeOf(job);
  const cpu = live?.cpu_seconds ?? job.cpu_seconds;
  // A job that ends before it is first measured has none.
  const memory = live?.memory_mib ?? job.peak_memory_mib;
  const size = (stream: "stdout" | "stderr") => (job[stream]?.size ? formatBytes(job[stream].size) : undefined);
  const views = [
    { value: "stdout", label: "stdout", count: size("stdout") },
    { value: "stderr", label: "stderr", count: size("stderr") },
    { value: "progress", label: "Progress" },
    { value: "code", label: "Code" },
  ];
  const actions = (
    <>
      <LookBadge look={lookOf(job, standing)} />
      <StopButton
        id={id}
        run={run}
        job={job.id}
        disabledBecause={isOpen(job) ? job.vital && OWN_JOB : "This job has ended."}
      />
    </>
  );
  const summary = (
    <>
      <Facts
        inline
        facts={{
          [place ? "Submitted" : "Started"]: formatClock(job.started_at),
          Duration: durationOf(job),
          CPU: cpu != null && formatDuration(cpu * 1000),
          [live ? "Memory" : "Peak memory"]: !!memory && formatBytes(memory * 2 ** 20),
          "Slurm job": job.queue?.job_id,
          Node: job.node,
          PID: job.pid,
          "Exit code": job.exit_code,
          Candidate: job.candidate && (
            <Link href={`${base}/candidates/${job.candidate}`} className="link">
              {job.candidate}
            </Link>
          ),
        }}
      />
      {live?.quiet && (
        <Notice tone="warn" title={`Quiet for ${formatDuration(live.silent_seconds * 1000)}`}>
          If its CPU time still grows, it is working. Silence ends a job only if you set a timeout in Settings →
          Execution.
        </Notice>
      )}
      {place && <QueueNotice place={place} />}
      {hasFailure(job) && <Failed error={job.failure} tone={job.status === "failed" ? "bad" : "warn"} />}
    </>
  );
  const output = view === "stdout" || view === "stderr";
  return (
    <Detail
      title={job.title}
      actions={actions}
      summary={summary}
      views={<Segments label="View" value={view} options={views} onChange={setView} />}
      fills={output}
    >
      {output && <Output key={view} id={id} job={job} stream={view} />}
      {view === "progress" && <Curves id={id} job={job} />}
      {view === "code" && <Script id={id} artifact={job.script} />}
    </Detail>
  );
}

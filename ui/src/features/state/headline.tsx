// One line on how a run stands, and one on what that means or what it is doing.

import { useQuery } from "@tanstack/react-query";
import { api, body } from "@/api/client";
import type { RunState } from "@/api/schema";
import { goalOf } from "@/features/studies/scores";
import { plural } from "@/lib/format";

function verdict(run: RunState) {
  const { capabilities } = run.contract;
  if (capabilities.includes("evaluate.rerun")) return "Run again in a clean workspace, and not independently scored.";
  if (capabilities.includes("evaluate.fit"))
    return "Scored by the runtime's evaluator, on the rows that it was fitted to.";
  const unseen = run.unsandboxed ? "" : " that the search never saw";
  const rows = run.rows?.test ? ` on ${plural(run.rows.test, "test row")}${unseen}` : "";
  return `Scored by the runtime's evaluator${rows}.`;
}

export const doubtsTitle = (run: RunState) =>
  goalOf(run) ? "This verdict is not conclusive" : "These estimates come with doubts";

export function headline(run: RunState): { title: string; detail?: string } {
  const [doing = "Deciding on the next step", ...alsoDoing] = run.activity;
  switch (run.status) {
    case "QUEUED":
      return { title: "Waiting to start" };
    case "RUNNING":
      return { title: doing, detail: alsoDoing.length > 0 ? `Also: ${alsoDoing.join(" · ")}` : undefined };
    case "AWAITING_INPUT":
      return { title: "Waiting for your answer", detail: "The time that it waits is not charged." };
    case "PAUSED":
      return { title: "Paused", detail: "Nothing new starts until you resume it." };
    case "INTERRUPTED":
      return { title: "Interrupted", detail: "The runtime stopped. Recover goes on from where it was." };
    case "BUDGET_EXHAUSTED":
      return { title: "Stopped by its budget", detail: "Its results are kept, and it can go on from here." };
    case "CANCELLED":
      return { title: "Cancelled", detail: "Its log and files are kept." };
    case "SUCCESS":
      if (run.contract.optimise) return { title: "The best predictor found is tested", detail: verdict(run) };
      if (!goalOf(run)) {
        return { title: "The estimates are ready", detail: "The runtime computed them, by the contract's method." };
      }
      return {
        title: run.conclusive ? "The criteria are met" : "The criteria are met, but not conclusively",
        detail: verdict(run),
      };
    case "FAILED":
      if (run.metrics.length === 0)
        return { title: "It ended without a verdict", detail: "Its log and files are kept." };
      return {
        title: run.metrics.some(({ met }) => met === false)
          ? "The criteria are not met"
          : "It failed after the final test",
        detail: verdict(run),
      };
  }
}

/** The newest line of progress, such as a step of building the Python environment. */
export function LatestProgress({ id }: { id: string }) {
  const query = { before: Number.MAX_SAFE_INTEGER, limit: 1 };
  const { data } = useQuery({
    queryKey: ["log", id, "latest"],
    queryFn: () => body(api.GET("/api/v1/runs/{id}/events", { params: { path: { id }, query } })),
    refetchInterval: 1000,
  });
  const latest = data?.items[0];
  if (latest?.type === "job.progress") return <i>The job says: {latest.summary}</i>;
  return latest?.type === "task.progress" ? latest.summary : "You can leave this page. The study goes on by itself.";
}

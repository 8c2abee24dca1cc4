// The lists of studies. The stream refreshes every query whose key starts with "studies".
import { keepPreviousData, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { api, body } from "@/api/client";
import { everyPage, isTerminal } from "@/api/log";
import type { PlanState, RunState, Status } from "@/api/schema";

export function useRuns({ q, status, archived }: { q?: string; status?: Status; archived?: boolean }) {
  const filter = { q: q || undefined, status, archived: archived || undefined };
  const query = useInfiniteQuery({
    queryKey: ["studies", "runs", filter],
    queryFn: ({ pageParam: after }) => body(api.GET("/api/v1/runs", { params: { query: { ...filter, after } } })),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => (page.has_more ? page.next_after : undefined),
    placeholderData: keepPreviousData,
  });
  return { query, runs: query.data?.pages.flatMap((page) => page.items) };
}

/** Plans that are being drafted, that wait for the user, or that failed. */
export function useUnapprovedPlans() {
  const withStatus = (status: Status) =>
    everyPage((page) => api.GET("/api/v1/plans", { params: { query: { ...page, status } } }));
  const { data = [] } = useQuery({
    queryKey: ["studies", "plans"],
    queryFn: () => Promise.all((["RUNNING", "AWAITING_INPUT", "INTERRUPTED", "FAILED"] as const).map(withStatus)),
  });
  // One whose status changed between two requests is in both replies.
  return [...new Map(data.flat().map((plan) => [plan.plan_id, plan])).values()];
}

/** Open plans, and then the rest, each with the newest first. */
export function inListOrder(plans: PlanState[], runs: RunState[]) {
  const isOpen = (study: PlanState | RunState) => Number("request" in study && !isTerminal(study.status));
  return [...plans, ...runs].sort(
    (one, other) => isOpen(other) - isOpen(one) || Date.parse(other.created_at) - Date.parse(one.created_at),
  );
}

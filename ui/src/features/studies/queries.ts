// The lists of studies. The stream refreshes every query whose key starts with "studies".
import { keepPreviousData, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { api, body } from "@/api/client";
import { everyPage, isTerminal } from "@/api/log";
import type { PlanState, RunState, Status } from "@/api/schema";

interface Choice {
  q?: string;
  status?: Status;
  archived?: boolean;
}

const filterOf = ({ q, status, archived }: Choice) => ({ q: q || undefined, status, archived: archived || undefined });

const PAGED = {
  initialPageParam: undefined as number | undefined,
  getNextPageParam: (page: { has_more: boolean; next_after?: number | null }) =>
    page.has_more ? page.next_after : undefined,
  placeholderData: keepPreviousData,
};

export function useRuns(choice: Choice) {
  const filter = filterOf(choice);
  const query = useInfiniteQuery({
    queryKey: ["studies", "runs", filter],
    queryFn: ({ pageParam: after }) => body(api.GET("/api/v1/runs", { params: { query: { ...filter, after } } })),
    ...PAGED,
  });
  return { query, runs: query.data?.pages.flatMap((page) => page.items) };
}

const OPEN: Status[] = ["RUNNING", "AWAITING_INPUT", "PAUSED", "INTERRUPTED", "BUDGET_EXHAUSTED"];

/** The newest, and each one that is at work or waits for the user, however old it is. */
export function useConversations(choice: Choice) {
  const filter = filterOf(choice);
  const query = useInfiniteQuery({
    queryKey: ["studies", "plans", filter],
    queryFn: ({ pageParam: after }) => body(api.GET("/api/v1/plans", { params: { query: { ...filter, after } } })),
    ...PAGED,
  });
  const withStatus = (status: Status) =>
    everyPage((page) => api.GET("/api/v1/plans", { params: { query: { ...filter, ...page, status } } }));
  const mayMissSome = query.hasNextPage && !filter.status;
  const { data: open = [] } = useQuery({
    queryKey: ["studies", "open plans", filter],
    queryFn: () => Promise.all(OPEN.map(withStatus)),
    enabled: mayMissSome,
  });
  const all = [...(mayMissSome ? open.flat() : []), ...(query.data?.pages.flatMap((page) => page.items) ?? [])];
  return { query, conversations: [...new Map(all.map((plan) => [plan.plan_id, plan])).values()] };
}

/** Open conversations, and then the rest, each with the newest first. */
export function inListOrder<Study extends PlanState | RunState>(studies: Study[]) {
  const isOpen = (study: Study) => Number("request" in study && !isTerminal(study.status));
  return studies.toSorted(
    (one, other) => isOpen(other) - isOpen(one) || Date.parse(other.created_at) - Date.parse(one.created_at),
  );
}

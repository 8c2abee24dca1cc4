// The lists of studies. The stream refreshes every query whose key starts with "studies".
import { keepPreviousData, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { api, body } from "@/api/client";
import { isTerminal } from "@/api/log";
import type { Status } from "@/api/schema";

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

/** Plans that are being drafted, or that wait for the user. */
export function useOpenPlans() {
  const { data } = useQuery({ queryKey: ["studies", "plans"], queryFn: () => body(api.GET("/api/v1/plans")) });
  return data?.items.filter((plan) => !isTerminal(plan.status)) ?? [];
}

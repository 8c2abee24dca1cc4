// Reading one conversation's or run's records. The stream refreshes every query whose key starts with `["log", id]`.
import { type QueryKey, queryOptions, useQuery } from "@tanstack/react-query";
import { api, body, queries } from "./client";
import type { Event, Fact, PlanState, Progress, RunState, Status } from "./schema";

export type LogEvent = Omit<Event, "type" | "data"> & Fact;

/** What the states of conversations and of runs have in common. */
export type Standing = Omit<Pick<RunState, keyof RunState & keyof PlanState>, "run_id" | "plan_id">;

/** The part of a route that tells a conversation from a run. */
export const kindOf = (id: string) => (id.startsWith("plan-") ? "plans" : "runs");

export const isTerminal = (status: Status) => ["SUCCESS", "FAILED", "CANCELLED"].includes(status);
export const isMoving = (status: Status) => status === "RUNNING" || status === "QUEUED";
export const isOpen = ({ status }: { status: Progress }) => status === "running" || status === "queued";

/** The parameters of a route that names only a plan or a run. */
export const of = (id: string) => ({ params: { path: { id } } });

export function useRun(id: string) {
  return useQuery({ queryKey: ["log", id, "state"], queryFn: () => body(api.GET("/api/v1/runs/{id}/state", of(id))) });
}

export function usePlan(id: string) {
  return useQuery({ queryKey: ["log", id, "state"], queryFn: () => body(api.GET("/api/v1/plans/{id}/state", of(id))) });
}

/** Sends a command, and waits until its effect is on show, so that its button is never offered again too early. */
export async function command<State extends RunState | PlanState>(id: string, reply: Promise<{ data?: State }>) {
  const state = await body(reply);
  await Promise.all(["state", "entries"].map((part) => queries.invalidateQueries({ queryKey: ["log", id, part] })));
  return state;
}

interface Page<Item> {
  items: Item[];
  has_more: boolean;
  next_after?: number | null;
}

type GetPage<Item> = (query: { after?: number; limit: number }) => Promise<{ data?: Page<Item> }>;

async function pagesAfter<Item>(known: Page<Item>[], get: GetPage<Item>) {
  const pages = [...known];
  do pages.push(await body(get({ after: pages.at(-1)?.next_after ?? undefined, limit: 200 })));
  while (pages.at(-1)?.has_more);
  return pages;
}

const itemsOf = <Item>(pages: Page<Item>[]) => pages.flatMap((page) => page.items);

/** For lists that stay short, such as those that a run's budget bounds. */
export const everyPage = async <Item>(get: GetPage<Item>) => itemsOf(await pagesAfter([], get));

/** A list that grows with a conversation. It is read again only from the first page on which something `mayChange`. */
export const growingList = <Item>(queryKey: QueryKey, get: GetPage<Item>, mayChange: (item: Item) => boolean) =>
  queryOptions({
    queryKey,
    queryFn() {
      const known = queries.getQueryData<Page<Item>[]>(queryKey) ?? [];
      const settled = known.findIndex((page) => !page.has_more || page.items.some(mayChange));
      return pagesAfter(known.slice(0, settled), get);
    },
    select: itemsOf<Item>,
  });

export function useJobs(id: string) {
  return useQuery({
    ...growingList(
      ["log", id, "jobs"],
      (query) => api.GET("/api/v1/runs/{id}/jobs", { params: { path: { id }, query } }),
      isOpen,
    ),
    // What a running job uses is not in the log, so no event tells of it.
    refetchInterval: ({ state }) => (state.data?.some((page) => page.items.some(isOpen)) ? 1000 : false),
  });
}

export function useCalls(id: string) {
  return useQuery(
    growingList(
      ["log", id, "calls"],
      (query) => api.GET("/api/v1/runs/{id}/model-calls", { params: { path: { id }, query } }),
      isOpen,
    ),
  );
}

export function useCandidates(id: string) {
  return useQuery({
    queryKey: ["log", id, "candidates"],
    queryFn: () => everyPage((query) => api.GET("/api/v1/runs/{id}/candidates", { params: { path: { id }, query } })),
  });
}

export function useArtifacts(id: string) {
  return useQuery({
    queryKey: ["log", id, "artifacts"],
    queryFn: () => everyPage((query) => api.GET("/api/v1/runs/{id}/artifacts", { params: { path: { id }, query } })),
  });
}

export function useContractText(id: string) {
  return useQuery({
    queryKey: ["contract", id],
    queryFn: () => body(api.GET("/api/v1/runs/{id}/contract", { ...of(id), parseAs: "text" })),
    staleTime: Infinity,
  });
}

/** A preview shows this much of a text at most. */
export const PREVIEW_BYTES = 256 * 1024;

export const artifactContent = (id: string, artifact: string, limit?: number) =>
  body(
    api.GET("/api/v1/runs/{id}/artifacts/{artifact}/content", {
      params: { path: { id, artifact }, query: { limit } },
      parseAs: "blob",
    }),
  );

export function useArtifactText(id: string, artifact: string) {
  return useQuery({
    queryKey: ["text", id, artifact],
    queryFn: async () => (await artifactContent(id, artifact, PREVIEW_BYTES)).text(),
    staleTime: Infinity,
  });
}

// Text that is found across all studies, and the page that shows each place.
import { queryOptions, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, body } from "@/api/client";
import type { FoundStudy, Hit } from "@/api/schema";

export const PLACES = { request: "Request", report: "Report", code: "Code", failure: "Failure" };

export const meaningQuery = queryOptions({ queryKey: ["meaning"], queryFn: () => body(api.GET("/api/v1/meaning")) });

/** It asks when the typing pauses, and gives nothing that was found for earlier words. */
export function useFound(text: string) {
  const [q, setQ] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setQ(text), 150);
    return () => clearTimeout(timer);
  }, [text]);
  const isReady = useQuery({ ...meaningQuery, enabled: q.length > 1 }).data?.state === "ready";
  const search = (meaning: boolean) =>
    queryOptions({
      queryKey: ["search", q, meaning],
      queryFn: ({ signal }) =>
        body(api.GET("/api/v1/search", { params: { query: { q, limit: 10, meaning } }, signal })),
      enabled: q.length > 1,
      gcTime: 0,
    });
  // The model takes a moment to start, so what the words find is shown first.
  const { data, error, isFetching } = useQuery(search(false));
  const near = useQuery({ ...search(true), enabled: Boolean(data) && isReady });
  return {
    found: (q === text && (near.data ?? data)?.items) || [],
    isSearching: q !== text || isFetching || near.isFetching,
    error: q === text && error,
  };
}

export function addressOf({ run_id, plan_id }: FoundStudy, { place, artifact }: Hit, words: string) {
  const base = run_id ? `/runs/${run_id}` : `/plans/${plan_id}`;
  return {
    request: base,
    report: `${base}/report`,
    code: `${base}/artifacts/${artifact}`,
    failure: `${base}/timeline?${new URLSearchParams({ filter: "failures", q: words })}`,
  }[place];
}

// Text that is found across all studies, and the page that shows each place.
import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, body } from "@/api/client";
import type { FoundStudy, Hit } from "@/api/schema";

export const PLACES = { request: "Request", report: "Report", code: "Code", failure: "Failure" };

/** It asks when the typing pauses, and gives nothing that was found for earlier words. */
export function useFound(text: string) {
  const [q, setQ] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => setQ(text), 150);
    return () => clearTimeout(timer);
  }, [text]);
  const { data, error, isFetching } = useQuery({
    queryKey: ["search", q],
    queryFn: ({ signal }) => body(api.GET("/api/v1/search", { params: { query: { q, limit: 10 } }, signal })),
    enabled: q.length > 1,
    gcTime: 0,
  });
  return {
    found: (q === text && data?.items) || [],
    isSearching: q !== text || isFetching,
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

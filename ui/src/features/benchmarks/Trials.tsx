// The choice of a spec's tasks and seeds, with how many trials that makes and the most that they can cost.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, body } from "@/api/client";
import type { BenchmarkRequest } from "@/api/schema";
import { Button, Failed, Notice } from "@/components";
import { formatCost, plural } from "@/lib/format";

function useOutline(request: BenchmarkRequest, enabled: boolean) {
  return useQuery({
    queryKey: ["benchmark outline", request],
    queryFn: ({ signal }) => body(api.POST("/api/v1/benchmarks/outline", { body: request, signal })),
    enabled,
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
}

/** Everything is ticked at first. `chosen` is empty then too, as a request has it for "all". */
function useTicks<Value>(all: Value[]) {
  const [unticked, setUnticked] = useState<Value[]>([]);
  const ticked = all.filter((it) => !unticked.includes(it));
  return { all, ticked, chosen: ticked.length < all.length ? ticked : [], setUnticked };
}

export function useTrials(base: BenchmarkRequest) {
  const whole = useOutline(base, base.spec !== "");
  const listed = (base.spec && whole.data?.tasks) || [];
  const tasks = useTicks(listed.map(({ name }) => name));
  const seeds = useTicks([...new Set(listed.flatMap((task) => task.seeds))]);
  const request = { ...base, only: tasks.chosen, seeds: seeds.chosen };
  const isEmpty = tasks.ticked.length === 0 || seeds.ticked.length === 0;
  const asked = useOutline(request, !isEmpty);
  const outline = isEmpty ? undefined : asked.data;
  const isCounted = outline && !asked.isPlaceholderData;
  const obstacle = !(isCounted && outline.trials > 0) && "Choose a spec, and a task and a seed of it.";
  const refresh = () => Promise.all([whole.refetch(), asked.refetch()]);
  return { tasks, seeds, request, outline, obstacle, refresh, error: base.spec ? (whole.error ?? asked.error) : null };
}

export function Trials({ tasks, seeds, outline, error }: ReturnType<typeof useTrials>) {
  if (error) return <Failed error={error} tone="warn" />;
  if (tasks.all.length === 0) return null;
  const cost = outline?.most_usd ? `Their budgets allow ${formatCost(outline.most_usd)} in all.` : "They cost nothing.";
  return (
    <>
      <Ticks label="Tasks" {...tasks} />
      <Ticks label="Seeds" {...seeds} />
      <Notice tone="neutral" role="status" title={`${plural(outline?.trials ?? 0, "trial")}. ${cost}`} />
    </>
  );
}

function Ticks<Value extends string | number>({
  label,
  all,
  ticked,
  setUnticked,
}: ReturnType<typeof useTicks<Value>> & { label: string }) {
  const toggle = (value: Value) => setUnticked(all.filter((it) => ticked.includes(it) === (it === value)));
  return (
    <fieldset className="stack tight ticks" aria-label={label}>
      <div className="row">
        <strong className="grow">{label}</strong>
        <Button variant="quiet" onClick={() => setUnticked(ticked.length > 0 ? all : [])}>
          {ticked.length > 0 ? "Tick none" : "Tick all"}
        </Button>
      </div>
      <div className="fields">
        {all.map((value) => (
          <label key={value} className="row">
            <input type="checkbox" checked={ticked.includes(value)} onChange={() => toggle(value)} />
            <span className="truncate">{value}</span>
          </label>
        ))}
      </div>
    </fieldset>
  );
}

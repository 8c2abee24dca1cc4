// The things that a budget limits, and how their amounts read.
import type { Standing } from "@/api/log";
import type { Meter } from "@/api/schema";
import { formatCompact, formatCost, formatDuration } from "@/lib/format";
import { useNow } from "@/lib/hooks";

/** `field` labels an amount in a form, where one is worth `scale` of the contract's units. */
export const BUDGET_ITEMS = [
  { key: "wall_seconds", label: "Time", field: "Minutes", scale: 60, step: "any", format: formatSeconds },
  { key: "jobs", label: "Jobs", field: "Jobs", scale: 1, step: "1", format: formatCompact },
  { key: "model_calls", label: "Model calls", field: "Model calls", scale: 1, step: "1", format: formatCompact },
  { key: "tokens", label: "Tokens", field: "Tokens", scale: 1, step: "1", format: formatCompact },
  { key: "cost_usd", label: "Est. cost", field: "Cost (USD)", scale: 1, step: "any", format: formatCost },
] as const;

function formatSeconds(seconds: number) {
  return seconds < 59.5 ? `${Math.round(seconds)} s` : formatDuration(seconds * 1000);
}

/** The meters, with the time that has passed since its last event. */
export function useBudget({ budget, clock_running, updated_at }: Standing): Standing["budget"] {
  const uncounted = Math.max(0, useNow(clock_running) - Date.parse(updated_at)) / 1000;
  const time = budget.wall_seconds;
  return time && clock_running ? { ...budget, wall_seconds: { ...time, used: time.used + uncounted } } : budget;
}

/** Where a provider did not report some amount, only bounds are known, or nothing. */
export function usedInWords(meter: Meter | undefined, format: (amount: number) => string) {
  if (meter?.pricing === "free") return "free";
  if (meter && !meter.unavailable) return format(meter.used);
  if (meter?.bounded) return `${format(meter.known)}–${format(meter.used)}`;
  return meter?.known ? `≥ ${format(meter.known)}` : "unavailable";
}

export const costInWords = ({ budget: { cost_usd } }: Standing) =>
  usedInWords(cost_usd, formatCost) + (cost_usd?.pricing === "assumed" ? " (assumed)" : "");

/** The amounts in a form that has a field for each budget item. */
export const amountsIn = (form: FormData) =>
  Object.fromEntries(BUDGET_ITEMS.map(({ key, scale }) => [key, Number(form.get(key)) * scale]));

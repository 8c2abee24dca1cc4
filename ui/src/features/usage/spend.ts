// Spend in words and as a quantity. What is unknown is never shown as zero.
import type { Spend } from "@/api/schema";
import { formatCompact, formatCost, plural } from "@/lib/format";

export type Measure = "cost" | "tokens" | "calls";

/** Where the size of some call is unknown, it is a range, whose upper end is what a cap counts. */
export function costOf({ calls, cost_usd, at_most_usd, unpriced_calls, unbounded_calls, free_calls }: Spend) {
  if (calls > 0 && free_calls === calls) return "free";
  if (unbounded_calls > 0) return cost_usd == null ? "unavailable" : `at least ${formatCost(cost_usd)}`;
  const known = formatCost(cost_usd ?? 0);
  return unpriced_calls > 0 ? `${known}–${formatCost(at_most_usd)}` : known;
}

export function tokensOf({ tokens, uncounted_calls }: Spend) {
  if (tokens == null) return "unavailable";
  return `${uncounted_calls > 0 ? "at least " : ""}${formatCompact(tokens)}`;
}

export const amountOf = (spend: Spend, measure: Measure) =>
  ({ cost: spend.unbounded_calls < spend.calls ? spend.at_most_usd : null, tokens: spend.tokens, calls: spend.calls })[
    measure
  ];

export const wordsOf = (spend: Spend, measure: Measure) =>
  ({ cost: costOf(spend), tokens: `${tokensOf(spend)} tokens`, calls: plural(spend.calls, "call") })[measure];

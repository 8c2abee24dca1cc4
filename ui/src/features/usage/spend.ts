// Spend in words and as a quantity. What is unknown is never shown as zero.
import type { Spend } from "@/api/schema";
import { formatCompact, formatCost, plural } from "@/lib/format";

export type Measure = "cost" | "tokens" | "calls";

export function costOf({ cost_usd, unpriced_calls }: Spend) {
  if (cost_usd == null) return "unavailable";
  return `${unpriced_calls > 0 ? "at least " : ""}${formatCost(cost_usd)}`;
}

export function tokensOf({ tokens, uncounted_calls }: Spend) {
  if (tokens == null) return "unavailable";
  return `${uncounted_calls > 0 ? "at least " : ""}${formatCompact(tokens)}`;
}

export const amountOf = (spend: Spend, measure: Measure) =>
  ({ cost: spend.cost_usd, tokens: spend.tokens, calls: spend.calls })[measure];

export const wordsOf = (spend: Spend, measure: Measure) =>
  ({ cost: costOf(spend), tokens: `${tokensOf(spend)} tokens`, calls: plural(spend.calls, "call") })[measure];

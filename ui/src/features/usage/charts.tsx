// Bars of a month's spend: one for each day, and one for each study or model.
import { Link } from "wouter";
import { kindOf } from "@/api/log";
import type { SpendGroup } from "@/api/schema";
import { Card } from "@/components";
import { formatCount } from "@/lib/format";
import { amountOf, costOf, type Measure, tokensOf, wordsOf } from "./spend";

/** The groups, the largest first, each with its share of the largest as a CSS length. */
function ranked(groups: SpendGroup[], measure: Measure) {
  const amount = (group: SpendGroup) => amountOf(group, measure) ?? 0;
  const sorted = groups.toSorted((one, other) => amount(other) - amount(one));
  const largest = (sorted[0] && amount(sorted[0])) || 1;
  return sorted.map((group) => ({ group, share: `${(amount(group) / largest) * 100}%` }));
}

export function DayChart({ month, days, measure }: { month: string; days: SpendGroup[]; measure: Measure }) {
  const first = new Date(month);
  const length = new Date(Date.UTC(first.getUTCFullYear(), first.getUTCMonth() + 1, 0)).getUTCDate();
  const bars = ranked(days, measure);
  return (
    <div className="stack tight">
      <p className="small muted">By day{bars[0] && `. The highest: ${wordsOf(bars[0].group, measure)}`}</p>
      <ol className="day-chart" aria-label="By day">
        {Array.from({ length }, (_, index) => index + 1).map((day) => {
          const date = `${month}-${String(day).padStart(2, "0")}`;
          const bar = bars.find(({ group }) => group.id === date);
          const words = bar && `${date}: ${wordsOf(bar.group, measure)}`;
          return (
            <li key={day} title={words} aria-label={words} aria-hidden={!bar}>
              <span className="day-track">
                {bar && (
                  <span
                    className={amountOf(bar.group, measure) == null ? "unknown" : "known"}
                    style={{ height: bar.share }}
                  />
                )}
              </span>
              {day % 5 === 0 || day === 1 ? day : ""}
            </li>
          );
        })}
      </ol>
    </div>
  );
}

export function Breakdown({ heading, groups, measure }: { heading: string; groups: SpendGroup[]; measure: Measure }) {
  return (
    <Card flush>
      <table className="breakdown" aria-label={`By ${heading.toLowerCase()}`}>
        <thead>
          <tr>
            <th>{heading}</th>
            <th className="number">Calls</th>
            <th className="number">Tokens</th>
            <th className="number">Estimated cost</th>
          </tr>
        </thead>
        <tbody>
          {ranked(groups, measure).map(({ group, share }) => (
            <tr key={group.id}>
              <th scope="row">
                <p className="truncate" title={group.title}>
                  {heading === "Study" && /^(run|plan)-/.test(group.id) ? (
                    <Link href={`/${kindOf(group.id)}/${group.id}`}>{group.title}</Link>
                  ) : (
                    group.title
                  )}
                </p>
                <span className="share" style={{ width: share }} />
              </th>
              <td className="number">{formatCount(group.calls)}</td>
              <td className="number">{tokensOf(group)}</td>
              <td className="number">
                {costOf(group)}
                {group.assumed_calls > 0 && <p className="small muted">assumed price</p>}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}

// Settings → Usage: a month's spend by day, study and model, and each provider's cap.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartColumn, ChevronLeft, ChevronRight } from "lucide-react";
import { useState } from "react";
import { api, body } from "@/api/client";
import type { UsageReport } from "@/api/schema";
import { Button, Card, Empty, Facts, Loaded, Section, Segments } from "@/components";
import { formatCount, plural } from "@/lib/format";
import { Caps } from "./Caps";
import { Breakdown, DayChart } from "./charts";
import { costOf, type Measure, tokensOf } from "./spend";
import "./usage.css";

const MONTH_NAME = new Intl.DateTimeFormat("en-GB", { month: "long", year: "numeric", timeZone: "UTC" });

function shifted(month: string, months: number) {
  const date = new Date(month);
  date.setUTCMonth(date.getUTCMonth() + months);
  return date.toISOString().slice(0, 7);
}

export default function Usage() {
  const [month, setMonth] = useState<string>();
  const usage = useQuery({
    queryKey: ["usage", month],
    queryFn: () => body(api.GET("/api/v1/usage", { params: { query: { month } } })),
    placeholderData: keepPreviousData,
  });
  return (
    <Loaded query={usage}>
      {(report) => (
        <>
          <Section
            title={MONTH_NAME.format(new Date(report.month))}
            description="Amounts are estimates from a table of prices. Your provider's bill is what counts."
            actions={
              <div className="row">
                <Button
                  icon={ChevronLeft}
                  label="Previous month"
                  repeats
                  onClick={() => setMonth(shifted(month ?? report.month, -1))}
                />
                <Button
                  icon={ChevronRight}
                  label="Next month"
                  repeats
                  onClick={() => setMonth(shifted(month ?? report.month, 1))}
                />
              </div>
            }
          >
            {report.total.calls > 0 ? (
              <Month report={report} />
            ) : (
              <Card>
                <Empty icon={ChartColumn} title="No model calls in this month" />
              </Card>
            )}
          </Section>
          <Caps spent={report.caps} />
        </>
      )}
    </Loaded>
  );
}

function Month({ report }: { report: UsageReport }) {
  const { total } = report;
  const [chosen, setChosen] = useState<Measure>();
  const measure = chosen ?? (total.at_most_usd ? "cost" : total.tokens ? "tokens" : "calls");
  return (
    <>
      <Card>
        <div className="row wrap">
          <div className="grow">
            <Facts
              inline
              facts={{ "Estimated cost": costOf(total), Tokens: tokensOf(total), Calls: formatCount(total.calls) }}
            />
          </div>
          <Segments
            label="Measure"
            value={measure}
            onChange={setChosen}
            options={[
              { value: "cost", label: "Cost" },
              { value: "tokens", label: "Tokens" },
              { value: "calls", label: "Calls" },
            ]}
          />
        </div>
        <DayChart month={report.month} days={report.days} measure={measure} />
        {total.unpriced_calls > 0 && (
          <p className="small muted">
            The cost of {plural(total.unpriced_calls, "call")} is not known, as with a reply that was cut off or is
            under way. Caps count the most that it can be.
          </p>
        )}
        {total.assumed_calls > 0 && (
          <p className="small toned tone-warn">
            The price of {plural(total.assumed_calls, "call")} is assumed, and likely too high. You can give a model's
            price in its provider's settings.
          </p>
        )}
      </Card>
      <Breakdown heading="Study" groups={report.studies} measure={measure} />
      <Breakdown heading="Model" groups={report.models} measure={measure} />
    </>
  );
}

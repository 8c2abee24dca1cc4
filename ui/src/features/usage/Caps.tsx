// The most that each provider may cost in a calendar month.
import { useState } from "react";
import type { CapUse, ProviderView } from "@/api/schema";
import { Card, Form, Meter, Section, Submit } from "@/components";
import { priceInWords, saveProvider, useProviders } from "@/features/providers/data";
import { formatCost } from "@/lib/format";
import { costOf } from "./spend";

export function Caps({ spent }: { spent: CapUse[] }) {
  const providers = useProviders().data?.items ?? [];
  if (providers.length === 0) return null;
  return (
    <Section
      title="Monthly caps"
      description="A request that could pass its provider's cap waits for those under way, or is not sent."
    >
      <Card flush>
        <div className="rows">
          {providers.map((provider) => (
            <CapForm
              key={provider.name}
              provider={provider}
              use={spent.find((use) => use.provider === provider.name)}
            />
          ))}
        </div>
      </Card>
    </Section>
  );
}

function CapForm({ provider, use }: { provider: ProviderView; use?: CapUse }) {
  const [typed, setTyped] = useState<string>();

  async function save() {
    if (typed !== undefined) await saveProvider({ ...provider, monthly_cap_usd: typed ? Number(typed) : null });
    setTyped(undefined);
  }

  const used = use ? (use.cap_usd > 0 ? use.used_usd / use.cap_usd : 1) : 0;
  return (
    <Form label={`Cap of ${provider.name}`} onSubmit={save}>
      <div className="row cap">
        <div className="grow">
          {use ? (
            <Meter
              label={provider.name}
              used={used}
              tone={used > 0.9 ? "warn" : "accent"}
              text={`${use.used_usd > 0 ? costOf({ ...use.spend, unbounded_calls: 0 }) : formatCost(0)} of ${formatCost(use.cap_usd)} this month`}
            />
          ) : (
            provider.name
          )}
          {provider.pricing !== "known" && (
            <p className="small muted">
              {provider.pricing === "free" ? "Its model is free." : `Its price is assumed: ${priceInWords(provider)}.`}
            </p>
          )}
        </div>
        <input
          type="number"
          min={0}
          step="any"
          aria-label="Cap in US dollars"
          placeholder="No cap"
          value={typed ?? provider.monthly_cap_usd ?? ""}
          onChange={(event) => setTyped(event.target.value)}
        />
        <Submit variant="plain" disabledBecause={typed === undefined && "Type an amount in US dollars, or clear it."}>
          Set cap
        </Submit>
      </div>
    </Form>
  );
}

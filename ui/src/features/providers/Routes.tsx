// Which provider and model does each kind of work, and what is asked when it fails.
import { useQuery } from "@tanstack/react-query";
import { Plus, X } from "lucide-react";
import { useState } from "react";
import { api, body } from "@/api/client";
import type { ProviderView, Route, RouteChoice, RouteSetting } from "@/api/schema";
import { Button, Card, Form, Loaded, Section, Submit } from "@/components";
import { refreshProviders } from "./data";
import { ModelInput } from "./ModelInput";
import { TestResult } from "./TestResult";
import { TestButton, useConnectionTests } from "./testing";

const ROUTES: { route: Route; title: string; work: string }[] = [
  { route: "reasoning", title: "Scientific reasoning", work: "Drafts the contract" },
  { route: "coding", title: "Coding", work: "Writes and repairs scripts" },
  { route: "summarising", title: "Summarising", work: "Writes a predictor's usage guide" },
];

export function Routes({ providers }: { providers: ProviderView[] }) {
  const routes = useQuery({ queryKey: ["routes"], queryFn: () => body(api.GET("/api/v1/routes")) });
  return (
    <Section
      title="Routes"
      description="Work moves to another model only by the fallbacks that you list, in their order."
    >
      <Loaded query={routes}>
        {(settings) => (
          <Card flush>
            <div className="rows">
              {ROUTES.map((route) => (
                <RouteForm key={route.route} {...route} saved={settings[route.route]} providers={providers} />
              ))}
            </div>
          </Card>
        )}
      </Loaded>
    </Section>
  );
}

type RouteFormProps = (typeof ROUTES)[number] & { saved?: RouteSetting; providers: ProviderView[] };

function RouteForm({ route, title, work, saved, providers }: RouteFormProps) {
  const [edited, setEdited] = useState<RouteChoice[]>();
  const testing = useConnectionTests(providers);
  const choices = edited ?? [saved ?? { provider: "" }, ...(saved?.fallbacks ?? [])];
  const setting = { provider: choices[0]?.provider ?? "", model: choices[0]?.model, fallbacks: choices.slice(1) };
  const unchosen = choices.some(({ provider }) => !provider) && "Choose a provider first.";
  const drafts = choices.flatMap(({ provider, model }) =>
    providers.filter(({ name }) => name === provider).map((it) => ({ ...it, model: model ?? it.model })),
  );

  function edit(next: RouteChoice[]) {
    setEdited(next);
    testing.clear();
  }

  async function save() {
    await api.PUT("/api/v1/routes/{route}", { params: { path: { route } }, body: setting });
    await refreshProviders();
    setEdited(undefined);
  }

  return (
    <Form label={title} onSubmit={save}>
      <div className="row wrap">
        <p className="grow">
          <strong>{title}</strong> <span className="small muted">{work}</span>
        </p>
        <Button variant="quiet" icon={Plus} onClick={() => edit([...choices, { provider: "" }])}>
          Add fallback
        </Button>
        <TestButton testing={testing} drafts={drafts} disabledBecause={unchosen}>
          Test route
        </TestButton>
        {edited && <Submit disabledBecause={unchosen}>Save route</Submit>}
      </div>
      {choices.map((choice, position) => {
        const provider = providers.find(({ name }) => name === choice.provider);
        const place = position === 0 ? "First choice" : `Fallback ${position}`;
        const result = testing.tests[position];
        return (
          <fieldset key={place} className="stack" aria-label={place}>
            <div className="route-choice">
              <span className="small muted">{place}</span>
              <select
                aria-label="Provider"
                value={provider?.name ?? ""}
                onChange={(event) => edit(choices.with(position, { provider: event.target.value }))}
              >
                {!provider && <option value="">Choose…</option>}
                {providers.map(({ name }) => (
                  <option key={name}>{name}</option>
                ))}
              </select>
              {provider && (
                <ModelInput
                  aria-label="Model of this choice"
                  placeholder={provider.model}
                  provider={provider}
                  value={choice.model ?? ""}
                  onChange={(model) => edit(choices.with(position, { provider: provider.name, model: model || null }))}
                />
              )}
              {position > 0 && (
                <Button
                  variant="quiet"
                  icon={X}
                  label="Remove fallback"
                  onClick={() => edit(choices.toSpliced(position, 1))}
                />
              )}
            </div>
            {result && <TestResult test={result} />}
          </fieldset>
        );
      })}
    </Form>
  );
}

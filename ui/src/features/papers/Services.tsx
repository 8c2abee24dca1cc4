// Whether conversations may ask the literature services, and each service with its Test.
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, body, queries } from "@/api/client";
import type { LiteratureSettings, LiteratureTest } from "@/api/schema";
import { Badge, Button, Card, Failed, Loaded, reportProblem, Section, Segments } from "@/components";
import { type Change, ServiceDialog, type ServiceProps } from "./ServiceDialog";

const queryKey = ["settings", "literature"];
const refresh = () => queries.invalidateQueries({ queryKey });
const stored = () => body(api.GET("/api/v1/settings/literature"));

const ACCESS = [
  { value: "ask", label: "Ask first" },
  { value: "on", label: "Allowed" },
  { value: "off", label: "Off" },
] as const;

export function Services() {
  const query = useQuery({
    queryKey,
    queryFn: () => Promise.all([stored(), body(api.GET("/api/v1/literature/services"))]),
  });
  // One at a time, each on top of the last, so that two quick changes cannot undo each other.
  const { mutateAsync: change } = useMutation({
    scope: { id: "literature" },
    mutationFn: async (change: Change) => {
      const settings = await stored();
      await api.PUT("/api/v1/settings/literature", { body: { ...settings, ...change(settings) } });
    },
    onSuccess: refresh,
  });
  return (
    <Loaded query={query}>
      {([settings, { items }]) => (
        <Section
          title="Literature services"
          description="They get the model's queries and the DOIs that it cites. A conversation shows each request."
          actions={
            <Segments
              label="Use of the services"
              value={settings.access ?? "ask"}
              options={ACCESS}
              onChange={(access) => change(() => ({ access })).catch(reportProblem)}
            />
          }
        >
          <Card flush>
            <ul className="rows">
              {items.map((service) => (
                <Service key={service.name} {...{ service, settings, change }} />
              ))}
            </ul>
          </Card>
        </Section>
      )}
    </Loaded>
  );
}

function Service({ service, settings, change }: ServiceProps) {
  const { name, title, url, is_used } = service;
  const [tested, setTested] = useState<LiteratureTest>();
  const [editing, setEditing] = useState(false);

  async function test() {
    setTested(undefined);
    setTested(await body(api.POST("/api/v1/literature/services/{name}/test", { params: { path: { name } } })));
  }
  function use(isUsed: boolean) {
    change(({ without = [] }) => ({ without: without.filter((it) => it !== name).concat(isUsed ? [] : [name]) })).catch(
      reportProblem,
    );
  }
  function close() {
    setEditing(false);
    setTested(undefined);
    refresh();
  }

  return (
    <li className="stack" aria-label={title}>
      <div className="row">
        <div className="grow">
          <h3>{title}</h3>
          <p className="small muted verbatim">{url}</p>
        </div>
        {name === "openalex" && <Badge>{keyOf(settings, url)}</Badge>}
        <span role="status">{tested?.ok && <Badge tone="good">Answered in {tested.milliseconds} ms</Badge>}</span>
        <Button onClick={test}>Test</Button>
        <Button onClick={() => setEditing(true)}>Edit</Button>
        <span className="row toggle">
          <button
            type="button"
            role="switch"
            aria-label={`Use ${title}`}
            aria-checked={is_used}
            onClick={() => use(!is_used)}
          />
        </span>
      </div>
      {tested?.failure && <Failed error={tested.failure} />}
      {editing && <ServiceDialog {...{ service, settings, change }} onClose={close} />}
    </li>
  );
}

function keyOf({ openalex_key_env, openalex_key_origin }: LiteratureSettings, url: string) {
  if (openalex_key_env) return `Key in ${openalex_key_env}`;
  return openalex_key_origin && `${url}/`.startsWith(`${openalex_key_origin}/`) ? "Key in the keyring" : "No key";
}

// Looks for model servers on the runtime's machine, and only when asked to.
import { Radar } from "lucide-react";
import { useState } from "react";
import { api, body, machine } from "@/api/client";
import type { LocalServer, ProviderDraft } from "@/api/schema";
import { Button, Card, Form, Submit } from "@/components";

export function LocalServers({ onChoose }: { onChoose(start: Partial<ProviderDraft>): void }) {
  const [port, setPort] = useState("");
  const [found, setFound] = useState<LocalServer[]>();

  async function look() {
    const ports = port ? [Number(port)] : [];
    setFound((await body(api.POST("/api/v1/provider-setup/local-servers", { body: { ports } }))).items);
  }

  return (
    <Form label="Local servers" onSubmit={look}>
      <div className="row wrap">
        <Submit variant="plain" icon={Radar}>
          Look for local servers
        </Submit>
        <input
          className="port"
          type="number"
          min={1}
          max={65535}
          aria-label="Port"
          placeholder="Usual ports"
          value={port}
          onChange={(event) => setPort(event.target.value)}
        />
        <span className="small muted" role="status">
          {found?.length === 0
            ? `No model server answered on ${machine.get().host}.`
            : "Ollama, LM Studio, llama.cpp or vLLM"}
        </span>
      </div>
      {found && found.length > 0 && (
        <Card flush>
          <ul className="rows">
            {found.map(({ preset, base_url, models, needs_key }) => (
              <li key={base_url} className="row">
                <code>{base_url}</code>
                <span className="grow truncate muted">
                  {needs_key ? "It lists its models only for a key" : models.join(", ") || "No model is loaded"}
                </span>
                <Button onClick={() => onChoose({ name: preset ?? "local", base_url, model: models[0] ?? "" })}>
                  Use
                </Button>
              </li>
            ))}
          </ul>
        </Card>
      )}
    </Form>
  );
}

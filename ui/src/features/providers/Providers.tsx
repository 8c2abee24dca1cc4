// Settings → Providers: the connections to models, and which of them does which work.
import { Pencil, Plug, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { api } from "@/api/client";
import type { ProviderDraft, ProviderView } from "@/api/schema";
import { Badge, Button, Card, Dialog, Empty, Form, Loaded, Section, Submit } from "@/components";
import { plural } from "@/lib/format";
import { CodexState } from "./CodexState";
import { FORMATS, named, originOf, priceInWords, refreshProviders, saveProvider, useProviders } from "./data";
import { LocalServers } from "./LocalServers";
import { ProviderDialog } from "./ProviderDialog";
import { Routes } from "./Routes";
import { TestResult } from "./TestResult";
import { TestButton, useConnectionTests } from "./testing";
import "./providers.css";

export default function Providers() {
  const providers = useProviders();
  const [editing, setEditing] = useState<{ saved?: ProviderView; start?: Partial<ProviderDraft> }>();
  const items = providers.data?.items ?? [];
  return (
    <>
      <Section
        title="Providers"
        description="Prompts go only to the providers that you add here. Privacy sets what they may hold."
        actions={
          <Button variant="primary" icon={Plus} onClick={() => setEditing({})}>
            Add provider
          </Button>
        }
      >
        <Loaded query={providers}>
          {() => (
            <Card flush>
              {items.length === 0 ? (
                <Empty icon={Plug} title="No provider yet">
                  <p>Bring an API key, a ChatGPT login, or a server of your own.</p>
                </Empty>
              ) : (
                <ul className="rows">
                  {items.map((provider) => (
                    <ProviderRow
                      key={provider.name}
                      provider={provider}
                      onEdit={() => setEditing({ saved: provider })}
                    />
                  ))}
                </ul>
              )}
            </Card>
          )}
        </Loaded>
        <LocalServers onChoose={(start) => setEditing({ start })} />
      </Section>
      {items.length > 0 && <Routes providers={items} />}
      {editing && (
        <ProviderDialog {...editing} taken={items.map(({ name }) => name)} onClose={() => setEditing(undefined)} />
      )}
    </>
  );
}

function KeyBadge({ provider }: { provider: ProviderView }) {
  if (provider.key_origin && provider.key_origin !== originOf(provider.base_url)) {
    return <Badge tone="warn">Key is for another address</Badge>;
  }
  const words = {
    none: "No key",
    keyring: "Key in keyring",
    variable: `Key in ${provider.auth_env}`,
    codex: "Codex login",
  };
  return <Badge>{words[provider.key_source]}</Badge>;
}

function ProviderRow({ provider, onEdit }: { provider: ProviderView; onEdit(): void }) {
  const testing = useConnectionTests(provider);
  const [test] = testing.tests;
  const [removing, setRemoving] = useState(false);

  async function remove() {
    await api.DELETE("/api/v1/providers/{name}", named(provider));
    await refreshProviders();
  }

  return (
    <li className="stack" aria-label={provider.name}>
      <div className="row">
        <div className="grow">
          <div className="row">
            <strong className="truncate">{provider.name}</strong>
            <KeyBadge provider={provider} />
            {provider.pricing === "free" && (
              <Badge>{provider.key_source === "codex" ? "Free with ChatGPT" : "Free"}</Badge>
            )}
            {provider.pricing === "assumed" && <Badge tone="warn">Assumed price</Badge>}
          </div>
          <p className="small muted truncate">
            {[provider.model, FORMATS[provider.format].label, provider.base_url].filter(Boolean).join(" · ")}
          </p>
          {provider.pricing === "assumed" && (
            <p className="small muted">
              Charged at {priceInWords(provider)}, until you give its price or mark it free.
            </p>
          )}
        </div>
        <TestButton testing={testing} drafts={[provider]}>
          Test connection
        </TestButton>
        <Button variant="quiet" icon={Pencil} label={`Edit ${provider.name}`} onClick={onEdit} />
        <Button variant="quiet" icon={Trash2} label={`Remove ${provider.name}`} onClick={() => setRemoving(true)} />
      </div>
      {provider.format === "codex_cli" && <CodexState key={provider.command} command={provider.command} />}
      {test && <TestResult test={test} onAccept={(suggestion) => saveProvider({ ...provider, ...suggestion })} />}
      {removing && (
        <Dialog title={`Remove ${provider.name}?`} onClose={() => setRemoving(false)}>
          <Form label="Remove provider" onSubmit={remove}>
            <p>
              {provider.key_source === "keyring" && "Its key is deleted from the keyring. "}
              {provider.routes.length > 0 &&
                `${plural(provider.routes.length, "route")} will go to the next fallback, or to the only provider left. If there is neither, choose one under Routes. `}
              Studies that used it keep their records.
            </p>
            <div className="row buttons">
              <Button onClick={() => setRemoving(false)}>Cancel</Button>
              <Submit variant="danger">Remove</Submit>
            </div>
          </Form>
        </Dialog>
      )}
    </li>
  );
}

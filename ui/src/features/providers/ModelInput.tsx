// A model's name: typed, or picked from the provider's live list, which is fetched when asked for.
import { List } from "lucide-react";
import { type InputHTMLAttributes, useState } from "react";
import { api, body } from "@/api/client";
import type { ProviderDraft } from "@/api/schema";
import { Button, toast } from "@/components";

interface ModelInputProps extends Omit<InputHTMLAttributes<HTMLInputElement>, "onChange"> {
  provider: ProviderDraft;
  value: string;
  onChange(model: string): void;
}

export function ModelInput({ provider, value, onChange, ...input }: ModelInputProps) {
  const source = `${provider.format} ${provider.base_url}`;
  const [listed, setListed] = useState<{ source: string; models: string[] }>();

  async function list() {
    const draft = { ...provider, name: provider.name || "new" };
    const { items } = await body(api.POST("/api/v1/provider-setup/models", { body: draft }));
    if (items.length === 0) toast("The server lists no model.");
    else setListed({ source, models: items });
  }

  return (
    <div className="row model-input">
      <input
        {...input}
        className="grow"
        spellCheck={false}
        value={value}
        onChange={(event) => onChange(event.target.value)}
      />
      {listed?.source === source ? (
        <select aria-label="Listed models" value="" onChange={(event) => onChange(event.target.value)}>
          <option value="">{listed.models.length} listed</option>
          {listed.models.map((model) => (
            <option key={model}>{model}</option>
          ))}
        </select>
      ) : (
        <Button icon={List} label="List models" onClick={list} />
      )}
    </div>
  );
}

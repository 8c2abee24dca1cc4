// A provider's settings that most people leave alone: mode, limits, headers and prices.
import { useState } from "react";
import type { Price, ProviderDraft, ProviderView, ReasoningEffort, Structured, ToolMode } from "@/api/schema";
import { Field } from "@/components";
import { FORMATS, MODES, TOOL_MODES } from "./data";

interface AdvancedProps {
  draft: ProviderDraft;
  saved?: ProviderView;
  onChange(changes: Partial<ProviderDraft>): void;
}

const EFFORTS: Record<ReasoningEffort, string> = {
  none: "None",
  minimal: "Minimal",
  low: "Low",
  medium: "Medium",
  high: "High",
  xhigh: "Extra high",
  max: "Maximum",
};

const yesOrNo = (choice: string) => (choice ? choice === "true" : null);

export function Advanced({ draft, saved, onChange }: AdvancedProps) {
  const model = draft.model?.trim() ?? "";
  const thinksLong = draft.reasoning_effort === "xhigh" || draft.reasoning_effort === "max";
  const limit = (name: "timeout_seconds" | "max_output_tokens" | "context_tokens", placeholder: string) => (
    <input
      type="number"
      min={1}
      placeholder={placeholder}
      value={draft[name] ?? ""}
      onChange={(event) => onChange({ [name]: event.target.value ? Number(event.target.value) : null })}
    />
  );

  function setPrice(price: Price | undefined) {
    const others = Object.entries(draft.prices ?? {}).filter(([name]) => name !== model);
    onChange({ prices: Object.fromEntries(price ? [...others, [model, price]] : others) });
  }

  return (
    <details>
      <summary>Mode, limits and price</summary>
      <div className="stack advanced">
        <div className="fields">
          <Field label="Structured mode">
            <select
              value={draft.structured}
              onChange={(event) => onChange({ structured: event.target.value as Structured })}
            >
              {FORMATS[draft.format].modes.map((mode) => (
                <option key={mode} value={mode}>
                  {MODES[mode]}
                </option>
              ))}
            </select>
          </Field>
          <Field label="Reasoning effort">
            <select
              value={draft.reasoning_effort ?? ""}
              onChange={(event) => onChange({ reasoning_effort: (event.target.value as ReasoningEffort) || null })}
            >
              <option value="">Model's default</option>
              {Object.entries(EFFORTS).map(([effort, label]) => (
                <option key={effort} value={effort}>
                  {label}
                </option>
              ))}
            </select>
          </Field>
          <Field label="Timeout in seconds">{limit("timeout_seconds", "900")}</Field>
          {draft.format === "codex_cli" ? (
            <Field label="Path of Codex CLI">
              <input
                placeholder="codex"
                value={draft.command ?? ""}
                onChange={(event) => onChange({ command: event.target.value })}
              />
            </Field>
          ) : (
            <Field label="Most output tokens">{limit("max_output_tokens", thinksLong ? "65536" : "32768")}</Field>
          )}
        </div>
        <div className="fields">
          {draft.format !== "codex_cli" && (
            <Field label="Tools" hint="Automatic uses JSON actions where the server refuses tools.">
              <select
                value={draft.tool_mode ?? ""}
                onChange={(event) => onChange({ tool_mode: (event.target.value as ToolMode) || null })}
              >
                <option value="">Automatic</option>
                {Object.entries(TOOL_MODES).map(([mode, label]) => (
                  <option key={mode} value={mode}>
                    {label}
                  </option>
                ))}
              </select>
            </Field>
          )}
          <Field label="Pictures" hint="Automatic sends a note for one that is refused.">
            <select
              value={String(draft.vision ?? "")}
              onChange={(event) => onChange({ vision: yesOrNo(event.target.value) })}
            >
              <option value="">Automatic</option>
              <option value="true">Always send</option>
              <option value="false">Never send</option>
            </select>
          </Field>
          <Field label="Context in tokens" hint="A conversation is summarised before it fills this.">
            {limit("context_tokens", "Automatic")}
          </Field>
        </div>
        {draft.format !== "codex_cli" && (
          <HeadersField key={draft.base_url} headers={draft.headers} onChange={(headers) => onChange({ headers })} />
        )}
        <Field
          label="Cost"
          hint="A ChatGPT login is free, and so is an open model on a local server that takes no key."
        >
          <select
            value={String(draft.free ?? "")}
            onChange={(event) => onChange({ free: yesOrNo(event.target.value) })}
          >
            <option value="">Tell from the connection</option>
            <option value="true">Free: my own server, or a subscription</option>
            <option value="false">Paid for each token</option>
          </select>
        </Field>
        <PriceFields
          key={model}
          own={draft.prices?.[model]}
          listed={saved?.model === model && !saved.prices?.[model] ? saved.charged_price : undefined}
          onChange={setPrice}
        />
      </div>
    </details>
  );
}

type Headers = Record<string, string>;

function HeadersField({ headers = {}, onChange }: { headers?: Headers; onChange(headers: Headers): void }) {
  function change(text: string) {
    const lines = text.split("\n").filter((line) => line.trim());
    onChange(Object.fromEntries(lines.map((line) => line.split(":")).map(([name, ...rest]) => [name, rest.join(":")])));
  }
  const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value.trim()}`);
  return (
    <Field label="Extra headers" hint="One on each line. They are stored in the settings, so none may hold a key.">
      <textarea
        rows={2}
        spellCheck={false}
        placeholder="anthropic-workspace-id: wrkspc_…"
        defaultValue={lines.join("\n")}
        onChange={(event) => change(event.target.value)}
      />
    </Field>
  );
}

const PARTS = [
  ["input", "Input"],
  ["output", "Output"],
  ["cached_input", "Cached input"],
] as const;

function PriceFields(props: { own?: Price; listed?: Price | null; onChange(price: Price | undefined): void }) {
  const text = (amount?: number | null) => amount?.toString() ?? "";
  const [typed, setTyped] = useState({
    input: text(props.own?.input),
    output: text(props.own?.output),
    cached_input: text(props.own?.cached_input),
  });

  function change(next: typeof typed) {
    setTyped(next);
    const cached_input = next.cached_input ? Number(next.cached_input) : null;
    const isWhole = next.input && next.output;
    props.onChange(isWhole ? { input: Number(next.input), output: Number(next.output), cached_input } : undefined);
  }

  return (
    <div className="stack tight">
      <div className="fields">
        {PARTS.map(([part, label]) => (
          <Field key={part} label={`${label} price`}>
            <input
              type="number"
              min={0}
              step="any"
              required={part !== "cached_input" && Object.values(typed).some(Boolean)}
              placeholder={text(props.listed?.[part])}
              value={typed[part]}
              onChange={(event) => change({ ...typed, [part]: event.target.value })}
            />
          </Field>
        ))}
      </div>
      <p className="small muted">
        US dollars for a million tokens of this model. Left empty, the table of prices is used, or else a cautious
        assumed price.
      </p>
    </div>
  );
}

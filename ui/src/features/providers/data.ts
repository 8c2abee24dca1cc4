// The providers and routes that the runtime holds, and the words for their settings.
import { useQuery } from "@tanstack/react-query";
import { api, body, queries } from "@/api/client";
import type { Format, Provider, ProviderDraft, ProviderView, Structured, ToolMode } from "@/api/schema";

export const FORMATS: Record<Format, { label: string; modes: Structured[] }> = {
  chat_completions: { label: "Chat Completions", modes: ["json_schema", "tool_call", "json_object", "prompt"] },
  responses: { label: "Responses", modes: ["json_schema", "tool_call", "json_object", "prompt"] },
  anthropic_messages: { label: "Anthropic Messages", modes: ["json_schema", "tool_call", "prompt"] },
  codex_cli: { label: "Codex CLI", modes: ["json_schema", "prompt"] },
};

export const MODES: Record<Structured, string> = {
  json_schema: "JSON schema",
  tool_call: "Tool call",
  json_object: "JSON object",
  prompt: "Schema in the prompt",
};

export const TOOL_MODES: Record<ToolMode, string> = { native: "Native tool calls", json_action: "JSON actions" };

export const priceInWords = ({ charged_price: { input, output } }: ProviderView) =>
  `$${input} in and $${output} out for a million tokens`;

export const useProviders = () =>
  useQuery({ queryKey: ["providers"], queryFn: () => body(api.GET("/api/v1/providers")) });

/** Routes and caps are part of the providers' settings, so they are read again too. */
export const refreshProviders = () =>
  Promise.all(["providers", "routes", "usage"].map((key) => queries.invalidateQueries({ queryKey: [key] })));

export const originOf = (url?: string | null) => (url && URL.canParse(url) ? new URL(url).origin : undefined);

export const named = ({ name }: Pick<Provider, "name">) => ({ params: { path: { name } } });

export async function saveProvider(draft: ProviderDraft) {
  await api.PUT("/api/v1/providers/{name}", { ...named(draft), body: draft });
  await refreshProviders();
}

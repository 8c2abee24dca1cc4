// The providers and routes that the runtime holds, and the words for their settings.
import { useQuery } from "@tanstack/react-query";
import { api, body, queries } from "@/api/client";
import type { Format, Provider, ProviderDraft, Structured } from "@/api/schema";

export const FORMATS: Record<Format, { label: string; modes: Structured[] }> = {
  chat_completions: { label: "Chat Completions", modes: ["json_schema", "tool_call", "json_object"] },
  responses: { label: "Responses", modes: ["json_schema", "tool_call", "json_object"] },
  anthropic_messages: { label: "Anthropic Messages", modes: ["json_schema", "tool_call"] },
  codex_cli: { label: "Codex CLI", modes: ["json_schema"] },
};

export const MODES: Record<Structured, string> = {
  json_schema: "JSON schema",
  tool_call: "Tool call",
  json_object: "JSON object",
};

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

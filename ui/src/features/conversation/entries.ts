// Reading what was said and done in a conversation.
import { useQuery } from "@tanstack/react-query";
import { api } from "@/api/client";
import { growingList } from "@/api/log";
import type { ConversationEntry, PlanState, RunState } from "@/api/schema";

export type Entry<Role = ConversationEntry["role"]> = ConversationEntry & { role: Role };

export interface EntryProps<Role = "tool"> {
  plan: PlanState;
  entry: Entry<Role>;
}

const entriesOf = (id: string) =>
  growingList(
    ["log", id, "entries"],
    (query) => api.GET("/api/v1/plans/{id}/entries", { params: { path: { id }, query } }),
    (entry: ConversationEntry) => isPending(entry) || (entry.role === "user" && !entry.heard),
  );

export const useEntries = (id: string) => useQuery(entriesOf(id));

/** What a run's conversation has made of it. Only that knows what the model had seen, and so the grade. */
export function useStudyRecord({ plan_id, run_id }: RunState) {
  const { data = [] } = useQuery({ ...entriesOf(plan_id ?? ""), enabled: Boolean(plan_id) });
  const result = data.filter(isTool).find((entry) => entry.run_id === run_id)?.result;
  return result?.kind === "study" ? result : undefined;
}

export const isTool = (entry: ConversationEntry): entry is Entry<"tool"> => entry.role === "tool";
export const isPending = (entry: ConversationEntry) => isTool(entry) && !entry.result && !entry.dropped;
export const isAnswer = (entry?: ConversationEntry) => !!entry && isTool(entry) && entry.result?.kind === "answer";

/** The model need not have written JSON, nor text where text is due. */
export function argumentOf(entry: Entry<"tool">, name: string) {
  try {
    const value: unknown = JSON.parse(entry.arguments)[name];
    return typeof value === "string" ? value : "";
  } catch {
    return "";
  }
}

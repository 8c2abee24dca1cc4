// Hides a conversation or a run from the lists, or lists it again.
import { useQuery } from "@tanstack/react-query";
import { Archive, ArchiveRestore } from "lucide-react";
import { api, body, queries } from "@/api/client";
import { isTerminal, kindOf, of } from "@/api/log";
import type { Status } from "@/api/schema";
import { Button } from "@/components";

interface Props {
  id: string;
  status: Status;
}

interface ArchiveButtonProps extends Props {
  archived: boolean;
  variant?: "quiet";
  onDone?: () => void;
}

export function ArchiveButton({ id, status, archived, variant, onDone }: ArchiveButtonProps) {
  async function toggle() {
    await api.POST(`/api/v1/${kindOf(id)}/{id}/${archived ? "unarchive" : "archive"}`, of(id));
    onDone?.();
    await queries.invalidateQueries({ queryKey: ["studies"] });
  }
  return (
    <Button
      variant={variant}
      icon={archived ? ArchiveRestore : Archive}
      label={archived ? "Unarchive" : "Archive"}
      disabledBecause={!archived && !isTerminal(status) && "Only a study that has ended can be archived."}
      onClick={toggle}
    />
  );
}

/** On a study's own page, once it has ended. */
export function OwnArchiveButton({ id, status }: Props) {
  const params = { query: { q: id, archived: true } };
  const { data: archived } = useQuery({
    queryKey: ["studies", "is archived", id],
    async queryFn() {
      if (kindOf(id) === "plans")
        return (await body(api.GET("/api/v1/plans", { params }))).items.some((plan) => plan.plan_id === id);
      return (await body(api.GET("/api/v1/runs", { params }))).items.some((run) => run.run_id === id);
    },
    enabled: isTerminal(status),
  });
  return isTerminal(status) && archived !== undefined && <ArchiveButton {...{ id, status, archived }} />;
}

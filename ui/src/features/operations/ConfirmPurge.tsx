// Says what a purge would remove, and removes it once that is confirmed.
import { api, body, queries } from "@/api/client";
import { of } from "@/api/log";
import type { Purge } from "@/api/schema";
import { Confirm, toast } from "@/components";
import { formatBytes, plural } from "@/lib/format";

export const previewPurge = (id: string) => body(api.GET("/api/v1/runs/{id}/purge", of(id)));

interface Props {
  preview: Purge;
  kind: "run" | "conversation";
  onPurged?: () => void;
  onClose: () => void;
}

export function ConfirmPurge({ preview, kind, onPurged, onClose }: Props) {
  async function purge() {
    const { bytes } = await body(api.POST("/api/v1/runs/{id}/purge", of(preview.run_id)));
    onPurged?.();
    toast(`The ${kind} is purged, with ${formatBytes(bytes)} of files.`);
    // A backup may bring back less of its log than is known here.
    queries.removeQueries({ queryKey: ["log"], type: "inactive" });
    void queries.invalidateQueries();
    await queries.invalidateQueries({ queryKey: ["studies"] });
  }

  return (
    <Confirm title={`Purge this ${kind}?`} action="Purge for good" danger onConfirm={purge} onClose={onClose}>
      “{preview.objective}” goes, with {kind === "conversation" && "its studies, "}
      {plural(preview.events, "event")} and {plural(preview.files, "file")} ({formatBytes(preview.bytes)}), and{" "}
      {plural(preview.attachments, "staged attachment")}. Files that other studies use stay. What it cost and its looks
      at the data still count.
    </Confirm>
  );
}

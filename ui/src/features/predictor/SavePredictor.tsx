// Saves each predictor that a run delivered.
import { Download } from "lucide-react";
import { useArtifacts } from "@/api/log";
import { Button } from "@/components";
import { save } from "@/features/room/save";

const ARCHIVES = {
  "predictor.zip": "Save the predictor",
  "untested_predictor_on_all_rows.zip": "Save the untested fit to all rows",
};

export function SavePredictor({ id }: { id: string }) {
  const { data: all = [] } = useArtifacts(id);
  return Object.entries(ARCHIVES).map(([name, label]) => {
    // A job can leave a file of the same name, but only the runtime makes one of this type.
    const archive = all.findLast((it) => it.name === name && it.type === "deliverable");
    return (
      archive && (
        <Button key={name} icon={Download} onClick={() => save(`/runs/${id}/artifacts/${archive.id}/content`, name)}>
          {label}
        </Button>
      )
    );
  });
}

// Saves a copy of an artifact, and shows that copy in the file manager. The stored original is never handed out.
import { Download, FolderOpen } from "lucide-react";
import { useState } from "react";
import type { Artifact } from "@/api/schema";
import { Button } from "@/components";
import { save } from "@/features/room/save";
import { platform } from "@/platform";

export function SaveButtons({ id, artifact }: { id: string; artifact: Artifact }) {
  const [path, setPath] = useState<string | null>(null);
  async function saveCopy() {
    const saved = await save(`/runs/${id}/artifacts/${artifact.id}/content`, artifact.name);
    if (saved) setPath(saved);
    return saved;
  }
  async function reveal() {
    const copy = path ?? (await saveCopy());
    if (copy) await platform.shell?.reveal(copy);
  }
  return (
    <>
      <Button icon={Download} onClick={saveCopy}>
        Save
      </Button>
      {platform.shell && (
        <Button icon={FolderOpen} onClick={reveal}>
          {path ? "Reveal" : "Save and reveal"}
        </Button>
      )}
    </>
  );
}

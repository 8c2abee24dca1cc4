// The code of a job or a candidate.
import { useArtifactText } from "@/api/log";
import { Loaded } from "@/components";
import Code from "@/viewers/Code";

export function Script({ id, artifact }: { id: string; artifact?: string | null }) {
  if (!artifact) return <p className="muted">This runs a built-in capability, so it has no script of its own.</p>;
  return <Source id={id} artifact={artifact} />;
}

function Source({ id, artifact }: { id: string; artifact: string }) {
  return <Loaded query={useArtifactText(id, artifact)}>{(source) => <Code source={source} />}</Loaded>;
}

// Artifacts: every file of a run, with its hash, a preview and where it came from.
import { Files } from "lucide-react";
import { lazy, useState } from "react";
import { useArtifacts } from "@/api/log";
import type { Artifact } from "@/api/schema";
import { Boundary } from "@/app/Boundary";
import { Browser, CopyButton, Detail, Empty, Facts, Loaded, SearchBox, Segments } from "@/components";
import type { LogPaneProps } from "@/features/room/RunRoom";
import { formatBytes, inWords } from "@/lib/format";
import { useUrlQuery } from "@/lib/hooks";
import { ArtifactIcon, artifactNote } from "./kinds";
import { Preview } from "./Preview";
import { SaveButtons } from "./SaveButtons";

const Lineage = lazy(() => import("./Lineage"));

const VIEWS = [
  { value: "preview", label: "Preview" },
  { value: "lineage", label: "Lineage" },
];

export default function Artifacts({ id, base, item }: LogPaneProps) {
  const [text, setText] = useState("");
  const matches = ({ name, type }: Artifact) => `${name} ${type}`.toLowerCase().includes(text.trim().toLowerCase());
  return (
    <Loaded query={useArtifacts(id)}>
      {(all) =>
        all.length === 0 ? (
          <Empty icon={Files} title="No artifacts yet">
            Inputs, scripts, results and the report are kept here by their hashes.
          </Empty>
        ) : (
          <Browser
            label="Artifacts"
            base={`${base}/artifacts`}
            items={all.filter((artifact) => artifact.id === item || matches(artifact)).reverse()}
            chosen={item}
            initial={all.findLast(({ name }) => name === "report.md")}
            heading={<SearchBox label="Search artifacts" value={text} onChange={setText} />}
            row={(artifact) => (
              <>
                <ArtifactIcon artifact={artifact} />
                <div className="grow">
                  <p className="truncate">{artifact.name}</p>
                  <p className="truncate small muted">{artifactNote(artifact)}</p>
                </div>
                <span className="number small muted">{formatBytes(artifact.size)}</span>
              </>
            )}
            detail={(artifact) => <ArtifactDetail {...{ id, base, artifact, all }} />}
          />
        )
      }
    </Loaded>
  );
}

export interface ArtifactProps {
  id: string;
  base: string;
  artifact: Artifact;
  all: Artifact[];
}

function ArtifactDetail(props: ArtifactProps) {
  const { id, artifact } = props;
  const [url, setUrl] = useUrlQuery();
  const view = url.get("view") ?? "preview";
  const hash = (
    <span className="row hash">
      <code title={artifact.sha256}>{artifact.sha256.slice(0, 16)}…</code>
      <CopyButton text={artifact.sha256} label="Copy the hash" />
    </span>
  );
  const facts = {
    Type: inWords(artifact.type),
    Size: formatBytes(artifact.size),
    "Made by": artifact.producer,
    "SHA-256": hash,
  };
  return (
    <Detail
      title={artifact.name}
      actions={<SaveButtons id={id} artifact={artifact} />}
      summary={<Facts inline facts={facts} />}
      views={<Segments label="View" value={view} options={VIEWS} onChange={(view) => setUrl({ view })} />}
    >
      <Boundary key={view}>{view === "lineage" ? <Lineage {...props} /> : <Preview {...props} />}</Boundary>
    </Detail>
  );
}

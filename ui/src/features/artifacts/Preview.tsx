// Shows an artifact as text, a table, an image or Markdown. Nothing in it can run or load anything.
import { useQuery } from "@tanstack/react-query";
import { FileQuestionMark } from "lucide-react";
import Papa from "papaparse";
import { useEffect, useState } from "react";
import { Link } from "wouter";
import { artifactContent, PREVIEW_BYTES, useArtifactText } from "@/api/log";
import type { Artifact } from "@/api/schema";
import { Empty, Failed, Loaded } from "@/components";
import { formatBytes } from "@/lib/format";
import Code from "@/viewers/Code";
import Markdown, { type Target } from "@/viewers/Markdown";
import { Text } from "@/viewers/Text";
import type { ArtifactProps } from "./Artifacts";
import "./artifacts.css";

const LARGEST_IMAGE_BYTES = 32 * 2 ** 20;
const TABLE = { rows: 100, columns: 40 };
const IMAGE_TYPES = new Map([
  ["svg", "image/svg+xml"],
  ["png", "image/png"],
  ["jpg", "image/jpeg"],
  ["jpeg", "image/jpeg"],
  ["gif", "image/gif"],
  ["webp", "image/webp"],
]);

const extensionOf = ({ name }: Pick<Artifact, "name">) => name.slice(name.lastIndexOf(".") + 1).toLowerCase();
const isImage = (artifact: Artifact) => IMAGE_TYPES.has(extensionOf(artifact)) && artifact.size <= LARGEST_IMAGE_BYTES;

export function Preview(props: ArtifactProps) {
  const { id, artifact } = props;
  return isImage(artifact) ? (
    <Picture id={id} artifact={artifact} description={artifact.name} />
  ) : (
    <Written {...props} />
  );
}

/** In an `img`, an SVG's scripts do not run and its links are not loaded. */
export function Picture({
  id,
  artifact,
  description,
}: {
  id: string;
  artifact: Pick<Artifact, "id" | "name">;
  description: string;
}) {
  const [source, setSource] = useState<string>();
  const type = IMAGE_TYPES.get(extensionOf(artifact));
  const { data, error } = useQuery({
    queryKey: ["image", id, artifact.id],
    queryFn: () => artifactContent(id, artifact.id),
    staleTime: Infinity,
  });
  useEffect(() => {
    if (!data) return;
    const address = URL.createObjectURL(new Blob([data], { type }));
    setSource(address);
    return () => URL.revokeObjectURL(address);
  }, [data, type]);
  if (error) return <Failed error={error} />;
  return source && <img className="picture" src={source} alt={description} />;
}

function Written({ id, base, artifact, all }: ArtifactProps) {
  const cut = artifact.size > PREVIEW_BYTES;

  function findFile(name: string): Target | undefined {
    // Names repeat in a run, so its own sources and the files made with it come first.
    const named = all.filter((other) => encodeURI(other.name) === name);
    const isKin = (other: Artifact) => artifact.parents.includes(other.id) || other.producer === artifact.producer;
    const file = named.findLast(isKin) ?? named.at(-1);
    if (!file) return;
    const href = `${base}/artifacts/${file.id}${file.type === "evaluation" ? "?view=lineage" : ""}`;
    return {
      link: (words) => (
        <Link className="link" href={href} title={`Open ${name} and its lineage`}>
          {words}
        </Link>
      ),
      image: (description: string) => isImage(file) && <Picture id={id} artifact={file} description={description} />,
    };
  }

  function show(text: string) {
    const extension = extensionOf(artifact);
    if (extension === "md") return <Markdown text={text} resolve={findFile} />;
    if (extension === "py") return <Code source={text} />;
    if (extension === "csv" || extension === "tsv")
      return <Table text={cut ? text.slice(0, text.lastIndexOf("\n")) : text} />;
    return <Text text={text} label="text" />;
  }

  return (
    <Loaded query={useArtifactText(id, artifact.id)}>
      {(text) =>
        text.includes("\0") || extensionOf(artifact) === "pdf" ? (
          <Empty icon={FileQuestionMark} title="No preview for this kind of file">
            Save it to open it in another program.
          </Empty>
        ) : (
          <>
            {cut && (
              <p className="small muted">
                This shows only the start of {formatBytes(artifact.size)}. Save it to see all.
              </p>
            )}
            {show(text)}
          </>
        )
      }
    </Loaded>
  );
}

function Table({ text }: { text: string }) {
  const [header = [], ...rows] = Papa.parse<string[]>(text, { skipEmptyLines: true }).data;
  return <Rows header={header} rows={rows} />;
}

export function Rows({ header, rows }: { header: string[]; rows: string[][] }) {
  const columns = header.slice(0, TABLE.columns).map((name, index) => ({
    name,
    index,
    className: rows.every((row) => !Number.isNaN(Number(row[index] ?? ""))) ? "number" : undefined,
  }));
  return (
    <>
      <section className="card flush table-preview" aria-label="Table" tabIndex={0}>
        <table>
          <thead>
            <tr>
              {columns.map(({ name, index, className }) => (
                <th key={index} className={className}>
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, TABLE.rows).map((row, position) => (
              <tr key={position}>
                {columns.map(({ index, className }) => (
                  <td key={index} className={className}>
                    {row[index]}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </section>
      {(rows.length > TABLE.rows || header.length > TABLE.columns) && (
        <p className="small muted">
          A preview shows at most {TABLE.rows} rows and {TABLE.columns} columns.
        </p>
      )}
    </>
  );
}

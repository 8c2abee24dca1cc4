// Reading an exported study. It is untrusted, so all of it is shown as text, and nothing is kept.
import { useMutation } from "@tanstack/react-query";
import { FolderOpen, PackageOpen } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { api, body } from "@/api/client";
import type { OpenedCrate, RunState } from "@/api/schema";
import { Bullets, Button, Card, Empty, Facts, Failed, Loading, Page, Section, Segments } from "@/components";
import { StatusBadge } from "@/features/studies/Status";
import { ScoreTable } from "@/features/studies/scores";
import { formatBytes, formatDate, plural } from "@/lib/format";
import Code from "@/viewers/Code";
import Markdown, { type Target } from "@/viewers/Markdown";
import { Reproducing } from "./Reproducing";
import { withCrate } from "./upload";

const PARTS = [
  { value: "verdict", label: "Verdict" },
  { value: "report", label: "Report" },
  { value: "code", label: "Contract and code" },
  { value: "files", label: "Files" },
] as const;
const MOST_LISTED = 500;

export default function OpenCrate() {
  const input = useRef<HTMLInputElement>(null);
  const opening = useMutation({ mutationFn: (file: File) => body(api.POST("/api/v1/crates/open", withCrate(file))) });
  const { data: crate, variables: file } = opening;
  const choose = (
    <Button icon={FolderOpen} onClick={() => input.current?.click()}>
      Choose a crate
    </Button>
  );
  return (
    <Page title={file?.name ?? "Open a crate"} actions={file && choose}>
      <input
        ref={input}
        type="file"
        accept=".zip"
        aria-label="Crate"
        hidden
        onChange={({ target }) => {
          if (target.files?.[0]) opening.mutate(target.files[0]);
          target.value = "";
        }}
      />
      {!file && (
        <Empty icon={PackageOpen} title="Read a study that was exported">
          Its hashes are checked, and it is not added to your studies.
          {choose}
        </Empty>
      )}
      {opening.isPending && <Loading />}
      {file && !opening.isPending && (
        <div className="scroll">
          <div className="column stack loose">
            {opening.isError && <Failed error={opening.error} />}
            {crate && !crate.ok && (
              <Section
                title="This crate fails its check"
                description="It is not as it was exported, so it is not shown."
              >
                <Bullets sentences={crate.problems.slice(0, MOST_LISTED).map((it) => `${it.path} ${it.problem}.`)} />
              </Section>
            )}
            {crate?.ok && <Contents crate={crate} run={crate.run ?? undefined} file={file} />}
          </div>
        </div>
      )}
    </Page>
  );
}

/** A conversation's crate has no `run` of its own. */
function Contents({ crate, run, file }: { crate: OpenedCrate; run: RunState | undefined; file: File }) {
  const [part, setPart] = useState<(typeof PARTS)[number]["value"]>(run ? "verdict" : "report");
  const findFile = (name: string): Target | undefined => {
    const figure = crate.figures.find(({ path }) => path === name);
    return figure && { link: (words) => words, image: (description) => <Figure svg={figure.text} alt={description} /> };
  };
  return (
    <>
      <div className="stack">
        <h2>{run?.objective ?? "A conversation"}</h2>
        <Facts
          inline
          facts={{
            ...(run && { "Recorded as": <StatusBadge of={run} />, Ended: formatDate(run.updated_at) }),
            Hashes: `All ${plural(crate.files.length, "file")} match`,
          }}
        />
        <div className="row">
          <Segments label="Part" value={part} options={PARTS} onChange={setPart} />
        </div>
      </div>
      {/* It stays mounted, so that a reproduction goes on while the other parts are read. */}
      <div hidden={part !== "verdict"}>
        <div className="stack loose">
          <Section title="What the crate claims" description="Its hashes do not show that these numbers are true.">
            {run?.current_terminal_failure && <p>{run.current_terminal_failure.message}</p>}
            {run && run.metrics.length > 0 && (
              <Card flush>
                <ScoreTable label="Recorded scores" scores={run.metrics} />
              </Card>
            )}
            <Bullets sentences={run?.doubts ?? ["Its report has the answer, and the grade of each number."]} />
          </Section>
          {crate.can_be_reproduced && <Reproducing file={file} lacking={crate.lacking_inputs} />}
        </div>
      </div>
      {part === "report" && <Markdown text={crate.report ?? "This study has no report."} resolve={findFile} />}
      {part === "code" &&
        crate.code.map(({ path, text }, index) => (
          <Section key={index} title={path.split("/").at(-1) ?? path}>
            <Card flush>
              <Code source={text} />
            </Card>
          </Section>
        ))}
      {part === "files" && (
        <Card flush>
          <ul className="rows" aria-label="Files">
            {crate.files.slice(0, MOST_LISTED).map(({ path, size, sha256 }) => (
              <li key={path} className="row" title={`SHA-256 ${sha256}`}>
                <span className="grow truncate">{path}</span>
                <span className="small muted">{formatBytes(size)}</span>
              </li>
            ))}
            {crate.files.length > MOST_LISTED && <li className="muted">Unpack the crate to see the rest.</li>}
          </ul>
        </Card>
      )}
    </>
  );
}

/** As an image, an SVG runs no script and loads nothing. */
function Figure({ svg, alt }: { svg: string; alt: string }) {
  const [address, setAddress] = useState<string>();
  useEffect(() => {
    const address = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
    setAddress(address);
    return () => URL.revokeObjectURL(address);
  }, [svg]);
  return <img className="picture" src={address} alt={alt} />;
}

// The steps that the model takes on its way to an answer, each folded to one line.
import { BookOpen, CircleStop, Cog, ListCollapse, Search, SquareTerminal, Table2, Undo2 } from "lucide-react";
import { Link } from "wouter";
import { api } from "@/api/client";
import { command, isMoving, isOpen, of, useArtifacts, useJobs } from "@/api/log";
import type { Attachment, CellRecord, Paper, TableView, ViewKind } from "@/api/schema";
import { previews } from "@/api/stream";
import { Badge, Button } from "@/components";
import { Picture, Preview, Rows } from "@/features/artifacts/Preview";
import { TablePreview } from "@/features/attachments/previews";
import { SaveRecipe } from "@/features/attachments/SaveRecipe";
import { asOnTerminal } from "@/features/jobs/terminal";
import { FoundPapers, Requests } from "@/features/papers/found";
import { plural } from "@/lib/format";
import Code from "@/viewers/Code";
import { Text } from "@/viewers/Text";
import { argumentOf, type Entry, type EntryProps } from "./entries";
import { Fold } from "./Fold";

const LIVE_LINES = 8;

export const VIEWS: Record<ViewKind, { label: string; meaning: string }> = {
  blind: {
    label: "Blind",
    meaning: "Each column outside the design was shuffled on its own, so the model could not see how the outcome goes.",
  },
  explore: {
    label: "Training units only",
    meaning: "The other units stay sealed, so that what is found here can be tested on them once.",
  },
  all: {
    label: "All rows",
    meaning: "The model saw the table as it is, so a test that it chooses afterwards is exploratory.",
  },
};

type StepProps = EntryProps & { isCurrent: boolean };

function progressOf({ plan, entry, isCurrent }: StepProps, failed: string) {
  if (entry.result) return entry.result.is_error && <Badge tone="warn">{failed}</Badge>;
  if (!isMoving(plan.status) || entry.dropped) return <Badge>Not done</Badge>;
  return isCurrent ? <Badge tone="accent">Running</Badge> : <Badge>Next</Badge>;
}

export function OpenedTable({ id, view }: { id: string; view: TableView }) {
  const { label, meaning } = VIEWS[view.view];
  const badge = (
    <Badge tone={view.view === "all" ? "neutral" : "accent"} title={meaning}>
      {label}
    </Badge>
  );
  return (
    <Fold icon={Table2} title={`Opened ${view.table}`} hint={view.rows ? plural(view.rows, "row") : ""} badge={badge}>
      <p className="muted">
        {meaning} {view.design.length > 0 && `The design is ${view.design.join(", ")}.`}
      </p>
      {view.artifact && <StoredView id={id} artifactId={view.artifact} />}
    </Fold>
  );
}

export function MadeTable({ table: { id, name, profile, script } }: { table: Attachment }) {
  return (
    <Fold icon={Table2} title={`Made the table ${name}`} hint={plural(profile.table?.rows ?? 0, "row")}>
      {profile.table && <TablePreview name={name} table={profile.table} brief={false} />}
      <p className="small muted verbatim">{profile.notes.join(" ")}</p>
      {script && <Code source={script.code} />}
      <div className="row">
        <SaveRecipe attachment={id} />
      </div>
    </Fold>
  );
}

function StoredView({ id, artifactId }: { id: string; artifactId: string }) {
  const { data: all = [] } = useArtifacts(id);
  const artifact = all.find((it) => it.id === artifactId);
  return artifact && <Preview id={id} base={`/plans/${id}`} artifact={artifact} all={all} />;
}

/** What `CellRecord.table` holds. */
interface CellTable {
  columns: { name: string }[];
  rows: (string | number | boolean | null)[][];
  row_count: number;
  column_count: number;
}

/** As many digits as a notebook shows. */
const shortly = (value: CellTable["rows"][0][0]) =>
  String(typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(7)) : (value ?? ""));

export function Cell(props: StepProps) {
  const { plan, entry, isCurrent } = props;
  const code = argumentOf(entry, "code");
  const cell = entry.result?.kind === "cell" ? entry.result : undefined;
  const made = [cell?.figures.length && plural(cell.figures.length, "figure"), cell?.table && "a table"];
  const title = [
    argumentOf(entry, "language").toLowerCase() === "r" ? "Code in R" : "Code",
    made.filter(Boolean).join(" and "),
  ]
    .filter(Boolean)
    .join(", with ");
  const gist = code.split("\n").find((line) => line.trim() && !/^(import |from |library\()/.test(line));
  return (
    <>
      <Fold icon={SquareTerminal} title={title} hint={gist} badge={progressOf(props, "Failed")}>
        <Code source={code} />
        {cell && <CellResult id={plan.plan_id} cell={cell} />}
        {entry.result?.kind === "note" && <p className="verbatim muted">{entry.result.text}</p>}
      </Fold>
      {isCurrent && isMoving(plan.status) && <RunningCell id={plan.plan_id} />}
    </>
  );
}

function RunningCell({ id }: { id: string }) {
  const job = useJobs(id).data?.find(isOpen);
  const printed = previews.use()[job?.id ?? ""] ?? "";
  if (!job) return null;
  return (
    <div className="row fold-content running-cell">
      <pre className="grow verbatim muted" role="log" aria-live="off" aria-label="Output so far">
        {asOnTerminal(printed).trimEnd().split("\n").slice(-LIVE_LINES).join("\n")}
      </pre>
      <Button icon={CircleStop} onClick={() => command(id, api.POST("/api/v1/plans/{id}/interrupt", of(id)))}>
        Interrupt
      </Button>
    </div>
  );
}

function CellResult({ id, cell }: { id: string; cell: CellRecord }) {
  const { data: all = [] } = useArtifacts(id);
  const among = (ids: string[]) => all.filter((artifact) => ids.includes(artifact.id));
  const table = cell.table as CellTable | null | undefined;
  return (
    <>
      {cell.output && <Text text={asOnTerminal(cell.output)} label="output" />}
      {cell.error && <Text text={asOnTerminal(cell.error)} label="error" />}
      {table && (
        <div className="stack tight">
          <Rows
            header={table.columns.map(({ name }) => name)}
            rows={table.rows.map((row) => row.map((value) => shortly(value)))}
          />
          {(table.rows.length < table.row_count || table.columns.length < table.column_count) && (
            <p className="small muted">
              This is the start of {plural(table.row_count, "row")} × {plural(table.column_count, "column")}.
            </p>
          )}
        </div>
      )}
      {among(cell.figures).map((figure) => (
        <Picture key={figure.id} id={id} artifact={figure} description={figure.name} />
      ))}
      <p className="row wrap small">
        {among(cell.files).map((file) => (
          <Link key={file.id} href={`/plans/${id}/artifacts/${file.id}`} className="link">
            {file.name}
          </Link>
        ))}
        <Link href={`/plans/${id}/jobs/${cell.job}`} className="link push">
          Open the job
        </Link>
      </p>
    </>
  );
}

export function PaperSearch({ entry, text, papers }: { entry: Entry<"tool">; text: string; papers: Paper[] }) {
  const asked = [...new Set(entry.lookups?.map(({ service }) => service))].join(", ") || "your library";
  return (
    <Fold icon={Search} title={entry.title} hint={`${plural(papers.length, "paper")}, from ${asked}`}>
      <FoundPapers text={text} papers={papers} />
      <Requests lookups={entry.lookups} />
    </Fold>
  );
}

/** A reading, or a step that is under way or that the runtime sent back to the model. */
export function OtherStep(props: StepProps) {
  const { title, result, arguments: asked } = props.entry;
  const icon = result?.kind === "reading" ? BookOpen : result?.is_error ? Undo2 : Cog;
  return (
    <Fold icon={icon} title={title} badge={progressOf(props, "Sent back to the model")}>
      {result && "text" in result && <Text text={result.text} label="result" />}
      {result?.kind !== "reading" && <Text text={asked} label="the model's call" />}
      <Requests lookups={props.entry.lookups} />
    </Fold>
  );
}

export function Summary({ text }: { text: string }) {
  return (
    <Fold icon={ListCollapse} title="The model's window was full, so it goes on from a summary">
      <p className="verbatim">{text}</p>
    </Fold>
  );
}

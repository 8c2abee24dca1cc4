// One staged attachment: what it is, what it still needs, and a look inside.
import { ChevronDown, ChevronUp, Cpu, File, FileArchive, Folder, Link2, RefreshCw, Table2, X } from "lucide-react";
import { useState } from "react";
import { api, body } from "@/api/client";
import type { Attachment, AttachmentChange, AttachmentRole, Profile } from "@/api/schema";
import { Badge, Button, CopyButton, Field, Notice, reportProblem } from "@/components";
import { formatBytes, plural } from "@/lib/format";
import Code from "@/viewers/Code";
import { CellChoices } from "./CellChoices";
import { asksForLayout, Marking } from "./Marking";
import { BundlePreview, Excerpt, TablePreview } from "./previews";
import { AllCells } from "./RawGrid";
import { SaveRecipe } from "./SaveRecipe";
import { refresh } from "./staging";
import { Variables } from "./Variables";

const TYPES = {
  table: { icon: Table2, label: "Table" },
  file: { icon: File, label: "File" },
  directory_bundle: { icon: Folder, label: "Folder" },
  zip_archive: { icon: FileArchive, label: "ZIP archive" },
  solver_bundle: { icon: Cpu, label: "Solver" },
};

const ROLES: Record<AttachmentRole, string> = {
  data: "Data",
  source_code: "Source code",
  reference_solver: "Reference solver",
};

/** The formats of tables that have a grid of cells, as against records. */
const OF_CELLS = /CSV|TSV|text|workbook|spreadsheet/;

function summary({ table, bundle, format, size }: Profile) {
  const counts = table
    ? [`${plural(table.rows, "row")} × ${plural(table.columns.length, "column")}`]
    : bundle
      ? [plural(bundle.files, "file")]
      : [];
  return [...(bundle ? [] : [format]), ...counts, formatBytes(size)].join(" · ");
}

export function AttachmentCard({ attachment, hasANamesake }: { attachment: Attachment; hasANamesake: boolean }) {
  const { id, name, profile, options, problem, script } = attachment;
  const [open, setOpen] = useState(false);
  const [choosing, setChoosing] = useState(false);
  const [wantsGrid, setWantsGrid] = useState<boolean>();
  const type = TYPES[profile.type];
  const params = { path: { id } };

  async function update(change: AttachmentChange) {
    await body(api.PATCH("/api/v1/attachments/{id}", { params, body: change }));
    await refresh();
    setWantsGrid(undefined);
  }
  async function restage() {
    await body(api.POST("/api/v1/attachments/{id}/restage", { params }));
    await refresh();
  }
  async function remove() {
    await body(api.DELETE("/api/v1/attachments/{id}", { params }));
    await refresh();
  }

  const sheets = profile.table?.sheets ?? [];
  const obstacles = profile.bundle?.not_a_solver ?? [];
  const notes = [
    ...profile.notes,
    ...(obstacles.length > 0 ? [`Not a solver. ${obstacles.join(" ")}`] : []),
    ...(hasANamesake ? ["A file above has the same name, so this one gets a number when it is sent."] : []),
  ];
  const hasChoices = Object.keys(options).length > 0 && !script;
  const hasGrid =
    profile.source_kind === "file" &&
    !options.stack &&
    !script &&
    Boolean(profile.table ? OF_CELLS.test(profile.format) : problem || profile.excerpt);
  const isMarking = hasGrid && (wantsGrid ?? asksForLayout(attachment));
  return (
    <li className="attachment" aria-label={name}>
      <div className="row">
        <type.icon className="attachment-icon" />
        <div className="grow">
          <div className="row">
            <strong className="truncate" title={attachment.source ?? name}>
              {name}
            </strong>
            <Badge tone={profile.type === "solver_bundle" ? "accent" : "neutral"}>{type.label}</Badge>
            {attachment.linked && <Badge icon={Link2}>Linked</Badge>}
          </div>
          <p className="small muted">
            {summary(profile)} · <code title={`SHA-256 ${profile.sha256}`}>{profile.sha256.slice(0, 8)}</code>
          </p>
        </div>
        <Button
          variant="quiet"
          icon={open ? ChevronUp : ChevronDown}
          label={`Preview ${name}`}
          pressed={open}
          onClick={() => setOpen(!open)}
        />
        <Button variant="quiet" icon={X} label={`Remove ${name}`} onClick={remove} />
      </div>

      {attachment.changed && (
        <Notice
          tone="warn"
          role="status"
          title="The source has changed since it was attached."
          action={
            <Button icon={RefreshCw} onClick={restage}>
              Restage
            </Button>
          }
        >
          <p>
            {attachment.linked ? "Restage it to use it." : "Until you restage it, the study uses the earlier copy."}
          </p>
        </Notice>
      )}
      {problem && (
        <Notice tone="warn" role="alert" title={problem.failure.message}>
          {problem.remedy && <p className="verbatim">{problem.remedy}</p>}
          <div className="attachment-choices">
            {problem.choices.map((choice) => (
              <Button key={choice.label} onClick={() => update({ options: choice.options })}>
                {choice.label}
              </Button>
            ))}
            {isMarking && (
              <Button onClick={() => update({ options: { as_file: true } })}>Let the model find the table</Button>
            )}
          </div>
        </Notice>
      )}
      {profile.variables && (
        <Variables
          name={name}
          variables={profile.variables}
          chosen={options.variable}
          onChoose={(variable) => update({ options: { variable } })}
        />
      )}
      {isMarking && <Marking attachment={attachment} onChange={(options) => update({ options })} />}
      {profile.table && <TablePreview name={name} table={profile.table} brief={!open && !script} />}
      {notes.length > 0 && (
        <ul className="small muted verbatim">
          {notes.map((note) => (
            <li key={note}>{note}</li>
          ))}
        </ul>
      )}
      {(profile.bundle || profile.table || hasChoices || hasGrid) && (
        <div className="row wrap attachment-settings">
          {profile.bundle && (
            <Field label="Use as">
              <select
                value={attachment.role}
                onChange={(event) => update({ role: event.target.value as AttachmentRole }).catch(reportProblem)}
              >
                {Object.entries(ROLES).map(([role, label]) => (
                  <option key={role} value={role}>
                    {label}
                  </option>
                ))}
              </select>
            </Field>
          )}
          {sheets.length > 1 && (
            <Field label="Sheet">
              <select
                value={profile.table?.sheet ?? ""}
                onChange={(event) => update({ options: { sheet: event.target.value } }).catch(reportProblem)}
              >
                {sheets.map((sheet) => (
                  <option key={sheet}>{sheet}</option>
                ))}
              </select>
            </Field>
          )}
          {profile.table && (
            <Button variant="quiet" pressed={choosing} onClick={() => setChoosing(!choosing)}>
              Missing values and text
            </Button>
          )}
          {hasGrid && (
            <Button variant="quiet" pressed={isMarking} onClick={() => setWantsGrid(!isMarking)}>
              Mark the table
            </Button>
          )}
          {profile.bundle && attachment.role === "data" && !attachment.linked && (
            <Button variant="quiet" onClick={() => update({ options: { stack: true } })}>
              Stack into one table
            </Button>
          )}
          {hasChoices && (
            <Button variant="quiet" onClick={() => update({ options: {} })}>
              Undo my choices
            </Button>
          )}
          {profile.table && hasGrid && hasChoices && <SaveRecipe key={JSON.stringify(options)} attachment={id} />}
        </div>
      )}
      {choosing && profile.table && (
        <CellChoices table={profile.table} options={options} onChange={(options) => update({ options })} />
      )}
      {open && (
        <>
          {profile.bundle && <BundlePreview name={name} bundle={profile.bundle} />}
          {script && <AllCells id={id} label={`Cells of ${name}`} />}
          {script && <Code source={script.code} />}
          {profile.excerpt && <Excerpt label={`Start of ${name}`} text={profile.excerpt} />}
          <div className="row small muted">
            SHA-256 <code className="truncate">{profile.sha256}</code>
            <CopyButton text={profile.sha256} label="Copy the hash" />
          </div>
        </>
      )}
    </li>
  );
}

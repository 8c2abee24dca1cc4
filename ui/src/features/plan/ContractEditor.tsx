// Edits a drafted contract: as a form, which leaves what it does not show as it was, or as YAML.
import { useQuery } from "@tanstack/react-query";
import { Plus, X } from "lucide-react";
import { useState } from "react";
import { api, body } from "@/api/client";
import { command, of } from "@/api/log";
import { toProblem } from "@/api/problem";
import type { Contract, Criterion, Deliverable, Holdout, PlanState, Split } from "@/api/schema";
import { Button, Dialog, Field, Form, Loaded, Segments, Submit } from "@/components";
import { amountsIn, BUDGET_ITEMS } from "@/features/studies/budget";
import { COMPARISONS } from "@/features/studies/scores";
import { inWords } from "@/lib/format";
import { CodebookFields, codebookIn } from "./CodebookFields";

const DELIVERABLES: Deliverable[] = ["REPORT", "PREDICTOR", "MINIMAL_EXAMPLE", "USAGE_GUIDE", "FIGURE", "TABLE"];
const VIEWS = [
  { value: "form", label: "Form" },
  { value: "yaml", label: "YAML" },
];
const SPLITS: Record<Split | "", string> = {
  "": "Whichever is safe",
  random: "At random",
  group: "By group",
  time: "By time",
  replicates: "Replicates together",
};

function edited(contract: Contract, form: FormData) {
  const text = (name: string) => String(form.get(name) ?? "");
  const [comparisons, values] = [form.getAll("op"), form.getAll("value")];
  const criteria = form
    .getAll("metric")
    .map((metric, index) => ({ metric, op: comparisons[index], value: Number(values[index]) }));
  return {
    ...contract,
    objective: text("objective"),
    acceptance: criteria[0],
    acceptance_criteria: criteria.length > 1 ? criteria : [],
    holdout: contract.holdout && {
      ...contract.holdout,
      target: form.get("target") ?? contract.holdout.target,
      split: text("split") || undefined,
      by: text("by") || undefined,
      seed: Number(text("seed")),
    },
    codebook: codebookIn(form),
    deliverables: form.getAll("deliverable"),
    budget: amountsIn(form),
    job: {
      ...contract.job,
      timeout_seconds: Number(text("timeout")),
      memory_mib: Number(text("memory")),
      gpu: text("gpu") !== "",
    },
    packages: text("packages").split(/\s+/).filter(Boolean),
    search: text("candidates") ? { ...contract.search, candidates: Number(text("candidates")) } : undefined,
  };
}

/** The runtime starts each complaint with the path of the field at fault. */
type ErrorAt = (...paths: string[]) => string | undefined;

const redraft = (id: string, contract: unknown) =>
  command(id, api.PUT("/api/v1/plans/{id}/contract", { ...of(id), body: { contract } }));

interface EditorProps {
  plan: PlanState;
  contract: Contract;
  onClose: () => void;
}

export function ContractEditor(props: EditorProps) {
  const [view, setView] = useState("form");
  return (
    <Dialog title="Edit the contract" variant="wide" onClose={props.onClose}>
      <div className="stack">
        <div className="row">
          <Segments label="Edit as" value={view} options={VIEWS} onChange={setView} />
          <p className="small muted push">Only the view that you save from counts.</p>
        </div>
        <div hidden={view !== "form"}>
          <ContractForm {...props} />
        </div>
        <div hidden={view !== "yaml"}>
          <YamlForm {...props} />
        </div>
      </div>
    </Dialog>
  );
}

function Buttons({ onClose }: { onClose: () => void }) {
  return (
    <div className="buttons">
      <Button onClick={onClose}>Discard changes</Button>
      <Submit>Save changes</Submit>
    </div>
  );
}

function YamlForm({ plan: { plan_id: id }, onClose }: EditorProps) {
  const query = useQuery({
    queryKey: ["draft", id],
    queryFn: () => body(api.GET("/api/v1/plans/{id}/contract", { ...of(id), parseAs: "text" })),
    gcTime: 0,
  });
  return (
    <Loaded query={query}>
      {(text) => (
        <Form label="Contract as YAML" onSubmit={(form) => redraft(id, form.get("text"))} onDone={onClose}>
          <textarea name="text" aria-label="YAML" className="mono" rows={18} spellCheck={false} defaultValue={text} />
          <Buttons onClose={onClose} />
        </Form>
      )}
    </Loaded>
  );
}

function ContractForm({ plan, contract, onClose }: EditorProps) {
  const [complaint, setComplaint] = useState("");
  const errorAt: ErrorAt = (...paths) =>
    paths.some((path) => complaint.startsWith(path)) ? complaint.slice(complaint.indexOf(": ") + 2) : undefined;

  async function submit(form: FormData) {
    try {
      await redraft(plan.plan_id, edited(contract, form));
    } catch (error) {
      setComplaint(toProblem(error).message);
      throw error;
    }
  }

  const file = contract.holdout && contract.inputs?.[contract.holdout.input];
  const columns = plan.attachments.find(({ name }) => name === file)?.profile.table?.columns.map(({ name }) => name);

  return (
    <Form label="Contract" onSubmit={submit} onDone={onClose} className="stack contract-form">
      <Field label="Objective" error={errorAt("objective")}>
        <textarea name="objective" rows={2} required defaultValue={contract.objective} />
      </Field>
      <Criteria contract={contract} errorAt={errorAt} />
      {contract.holdout && <HoldoutFields holdout={contract.holdout} columns={columns ?? []} errorAt={errorAt} />}
      <CodebookFields plan={plan} contract={contract} error={errorAt("codebook")} />
      <fieldset>
        <legend>Deliverables</legend>
        <div className="row wrap deliverables">
          {DELIVERABLES.map((name) => (
            <label key={name} className="row">
              <input
                type="checkbox"
                name="deliverable"
                value={name}
                defaultChecked={contract.deliverables?.includes(name)}
              />
              {inWords(name)}
            </label>
          ))}
        </div>
      </fieldset>
      <fieldset>
        <legend>Budget</legend>
        <div className="fields budget-fields">
          {BUDGET_ITEMS.map(({ key, field, scale, step }) => (
            <Field key={key} label={field} error={errorAt(`budget.${key}`)}>
              <input
                name={key}
                type="number"
                min={0}
                step={step}
                required
                defaultValue={(contract.budget?.[key] ?? 0) / scale}
              />
            </Field>
          ))}
        </div>
      </fieldset>
      <fieldset>
        <legend>Search</legend>
        <div className="fields">
          <Field label="Seconds a job" error={errorAt("job.timeout_seconds")}>
            <input name="timeout" type="number" min={1} required defaultValue={contract.job?.timeout_seconds} />
          </Field>
          <Field label="Memory a job (MiB)" error={errorAt("job.memory_mib")}>
            <input name="memory" type="number" min={1} required defaultValue={contract.job?.memory_mib} />
          </Field>
          <Field label="Candidates to try" error={errorAt("search")}>
            <input
              name="candidates"
              type="number"
              min={1}
              placeholder="As needed"
              defaultValue={contract.search?.candidates}
            />
          </Field>
          <Field label="Extra packages" error={errorAt("packages")}>
            <input name="packages" placeholder="None" defaultValue={contract.packages?.join(" ")} />
          </Field>
          <Field label="GPU">
            <select name="gpu" defaultValue={contract.job?.gpu ? "yes" : ""}>
              <option value="">None</option>
              <option value="yes">Jobs get one</option>
            </select>
          </Field>
        </div>
      </fieldset>
      <Buttons onClose={onClose} />
    </Form>
  );
}

function Criteria({ contract, errorAt }: { contract: Contract; errorAt: ErrorAt }) {
  const first = contract.acceptance ? [contract.acceptance] : [];
  const drafted = contract.acceptance_criteria?.length ? contract.acceptance_criteria : first;
  const [rows, setRows] = useState<(Partial<Criterion> & { key: number })[]>(
    drafted.map((it, key) => ({ ...it, key })),
  );
  return (
    <fieldset>
      <legend>
        Criteria <span className="muted">All must hold. The first ranks the candidates.</span>
      </legend>
      <div className="stack criteria-fields">
        {rows.map(({ key, metric, op, value }, index) => {
          const error = errorAt(
            `acceptance_criteria[${index}]`,
            ...(index === 0 ? ["acceptance.", "acceptance:"] : []),
          );
          const number = index + 1;
          return (
            <div key={key} className="row">
              <input
                className="grow"
                name="metric"
                aria-label={`Metric ${number}`}
                aria-invalid={!!error}
                placeholder="Metric"
                required
                defaultValue={metric}
              />
              <select className="grow" name="op" aria-label={`Comparison ${number}`} defaultValue={op}>
                {Object.entries(COMPARISONS).map(([symbol, words]) => (
                  <option key={symbol} value={symbol}>
                    {words}
                  </option>
                ))}
              </select>
              <input
                className="grow"
                name="value"
                aria-label={`Threshold ${number}`}
                type="number"
                step="any"
                placeholder="Threshold"
                required
                defaultValue={value}
              />
              <Button
                variant="quiet"
                icon={X}
                label={`Remove criterion ${number}`}
                disabledBecause={rows.length === 1 && "A contract needs a criterion."}
                onClick={() => setRows(rows.filter((row) => row.key !== key))}
              />
            </div>
          );
        })}
        <Button variant="quiet" icon={Plus} onClick={() => setRows([...rows, { key: (rows.at(-1)?.key ?? 0) + 1 }])}>
          Add criterion
        </Button>
      </div>
    </fieldset>
  );
}

function HoldoutFields({ holdout, columns, errorAt }: { holdout: Holdout; columns: string[]; errorAt: ErrorAt }) {
  const [split, setSplit] = useState<string>(holdout.split ?? "");
  const options = (chosen?: string | null) =>
    [...new Set([...columns, ...(chosen ? [chosen] : [])])].map((name) => (
      <option key={name} value={name}>
        {name}
      </option>
    ));
  return (
    <fieldset>
      <legend>Sealed test rows</legend>
      <div className="fields">
        {typeof holdout.target === "string" && (
          <Field label="Column to predict" error={errorAt("holdout.target")}>
            <select name="target" defaultValue={holdout.target}>
              {options(holdout.target)}
            </select>
          </Field>
        )}
        <Field label="Split" error={errorAt("holdout.split")}>
          <select name="split" value={split} onChange={(event) => setSplit(event.target.value)}>
            {Object.entries(SPLITS).map(([value, words]) => (
              <option key={value} value={value}>
                {words}
              </option>
            ))}
          </select>
        </Field>
        {(split === "group" || split === "time") && (
          <Field label={`Column of ${split}s`} error={errorAt("holdout.by")}>
            <select name="by" defaultValue={holdout.by ?? ""}>
              <option value="">None</option>
              {options(holdout.by)}
            </select>
          </Field>
        )}
        <Field label="Seed" error={errorAt("holdout.seed")}>
          <input name="seed" type="number" min={0} required defaultValue={holdout.seed ?? 0} />
        </Field>
      </div>
    </fieldset>
  );
}

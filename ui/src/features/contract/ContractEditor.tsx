// Edits a drafted contract: as a form, which leaves what it does not show as it was, or as YAML.
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, body } from "@/api/client";
import { command, of } from "@/api/log";
import { toProblem } from "@/api/problem";
import type { Contract, ContractChoices, Draft, PlanState } from "@/api/schema";
import { Button, Dialog, Field, Form, Loaded, Notice, Segments, Submit } from "@/components";
import { amountsIn, BUDGET_ITEMS } from "@/features/studies/budget";
import { inWords } from "@/lib/format";
import { CodebookFields, codebookIn } from "./CodebookFields";
import { CriteriaFields, type ErrorAt, HoldoutFields } from "./VerdictFields";

const VIEWS = [
  { value: "form", label: "Form" },
  { value: "yaml", label: "YAML" },
];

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
    optimise: criteria.length > 0 ? undefined : contract.optimise,
    holdout: contract.holdout && {
      ...contract.holdout,
      target: form.get("target") ?? contract.holdout.target,
      ...(form.has("split") && { split: text("split") || undefined, by: text("by") || undefined }),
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

interface EditorProps {
  plan: PlanState;
  draft: Draft;
  /** The draft still waits for approval. */
  isOpen: boolean;
  onClose: () => void;
}

interface FormProps {
  plan: PlanState;
  onSave: (contract: unknown) => Promise<unknown>;
  onEdit: () => void;
  onClose: () => void;
}

export function ContractEditor({ plan, draft, isOpen, onClose }: EditorProps) {
  const id = plan.plan_id;
  const [view, setView] = useState("form");
  // Another tab may replace the draft. The forms keep the one that they began from, and the runtime refuses their edit.
  const [{ contract, sha256: opened }] = useState(draft);
  const [replaces, setReplaces] = useState(opened);
  const [isEdited, setEdited] = useState(false);
  const [isHeld, setHeld] = useState(false);
  const [isSaving, setSaving] = useState(false);
  const query = useQuery({
    queryKey: ["draft", id, opened],
    queryFn: () =>
      Promise.all([
        body(api.GET("/api/v1/plans/{id}/contract/choices", of(id))),
        body(api.GET("/api/v1/plans/{id}/contract", { ...of(id), parseAs: "text" })),
      ]),
    staleTime: Infinity,
  });

  function onSave(contract: unknown) {
    setSaving(true);
    const reply = api.PUT("/api/v1/plans/{id}/contract", { ...of(id), body: { contract, sha256: replaces } });
    return command(id, reply).finally(() => setSaving(false));
  }
  const props = { plan, onSave, onClose, onEdit: () => setEdited(true) };
  const keepMine = <Button onClick={() => setReplaces(draft.sha256)}>Keep my version</Button>;

  return (
    <Dialog title="Edit the contract" variant="wide" onClose={onClose} onHeld={isEdited && (() => setHeld(true))}>
      <div className="stack">
        {isHeld && <Notice tone="warn" role="alert" title="Your changes are not saved. Save them, or discard them." />}
        {!isOpen && <Notice tone="warn" role="alert" title="This contract no longer waits for approval." />}
        {isOpen && !isSaving && replaces !== draft.sha256 && (
          <Notice tone="warn" role="alert" title="The contract was changed in another window." action={keepMine}>
            <p>Discard your changes to see that version, or keep yours and save it in its place.</p>
          </Notice>
        )}
        <div className="row">
          <Segments label="Edit as" value={view} options={VIEWS} onChange={setView} />
          <p className="small muted push">Only the view that you save from counts.</p>
        </div>
        <Loaded query={query}>
          {([choices, text]) => (
            <>
              <div hidden={view !== "form"}>
                <ContractForm {...props} contract={contract} choices={choices} />
              </div>
              <div hidden={view !== "yaml"}>
                <YamlForm {...props} text={text} />
              </div>
            </>
          )}
        </Loaded>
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

function YamlForm({ text, onSave, onEdit, onClose }: FormProps & { text: string }) {
  return (
    <Form label="Contract as YAML" onSubmit={(form) => onSave(form.get("text"))} onChange={onEdit} onDone={onClose}>
      <textarea name="text" aria-label="YAML" className="mono" rows={18} spellCheck={false} defaultValue={text} />
      <Buttons onClose={onClose} />
    </Form>
  );
}

function ContractForm(props: FormProps & { contract: Contract; choices: ContractChoices }) {
  const { plan, contract, choices, onSave, onEdit, onClose } = props;
  const [complaint, setComplaint] = useState("");
  const errorAt: ErrorAt = (...paths) =>
    paths.some((path) => complaint.startsWith(path)) ? complaint.slice(complaint.indexOf(": ") + 2) : undefined;

  async function submit(form: FormData) {
    try {
      await onSave(edited(contract, form));
    } catch (error) {
      setComplaint(toProblem(error).message);
      throw error;
    }
  }

  return (
    <Form label="Contract" onSubmit={submit} onChange={onEdit} onDone={onClose} className="contract-form">
      <Field label="Objective" error={errorAt("objective")}>
        <textarea name="objective" rows={2} required defaultValue={contract.objective} />
      </Field>
      <CriteriaFields {...{ contract, choices, errorAt, onEdit }} />
      {contract.holdout && <HoldoutFields holdout={contract.holdout} {...{ plan, contract, choices, errorAt }} />}
      <CodebookFields plan={plan} contract={contract} error={errorAt("codebook")} onEdit={onEdit} />
      <fieldset>
        <legend>Deliverables</legend>
        <div className="row wrap deliverables">
          {choices.deliverables.map((name) => (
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
        <legend>Jobs</legend>
        <div className="fields">
          <Field label="Seconds a job" error={errorAt("job.timeout_seconds")}>
            <input name="timeout" type="number" min={1} required defaultValue={contract.job?.timeout_seconds} />
          </Field>
          <Field label="Memory a job (MiB)" error={errorAt("job.memory_mib")}>
            <input name="memory" type="number" min={1} required defaultValue={contract.job?.memory_mib} />
          </Field>
          {choices.has_a_search && (
            <Field label="Candidates to try" error={errorAt("search")}>
              <input
                name="candidates"
                type="number"
                min={1}
                placeholder="As needed"
                defaultValue={contract.search?.candidates}
              />
            </Field>
          )}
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

// The fields of a contract's form that decide the verdict. They offer only what the runtime says that it takes.
import { Plus, X } from "lucide-react";
import { useState } from "react";
import type { Contract, ContractChoices, Criterion, Holdout, PlanState, Split } from "@/api/schema";
import { Button, Field } from "@/components";
import { COMPARISONS, metricName } from "@/features/studies/scores";
import { placesOf } from "./CodebookFields";

const SPLITS: Record<Split | "", string> = {
  "": "Whichever is safe",
  random: "At random",
  group: "By group",
  time: "By time",
  replicates: "Replicates together",
};

/** The runtime starts each complaint with the path of the field at fault. */
export type ErrorAt = (...paths: string[]) => string | undefined;

interface Props {
  contract: Contract;
  choices: ContractChoices;
  errorAt: ErrorAt;
}

type Row = Partial<Criterion> & { key: number; metric: string };

export function CriteriaFields({ contract, choices, errorAt, onEdit }: Props & { onEdit: () => void }) {
  const first = contract.acceptance ? [contract.acceptance] : [];
  const drafted = contract.acceptance_criteria?.length ? contract.acceptance_criteria : first;
  const [rows, setRows] = useState<Row[]>(drafted.map((it, key) => ({ ...it, key })));
  const metrics = Object.keys(choices.metrics);
  const unused = metrics.filter((name) => rows.every(({ metric }) => metric !== name));
  const [next] = unused;
  function change(rows: Row[]) {
    setRows(rows);
    onEdit();
  }
  if (metrics.length === 0) return null;
  const withNone = contract.optimise
    ? `With none, it looks for the best ${metricName(contract.optimise)} that the budget allows.`
    : "With none, the study only estimates.";
  return (
    <fieldset>
      <legend>
        Criteria{" "}
        <span className="muted">{rows.length > 0 ? "All must hold. The first ranks the candidates." : withNone}</span>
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
              <select
                className="grow"
                name="metric"
                aria-label={`Metric ${number}`}
                value={metric}
                onChange={({ target }) => change(rows.with(index, { key, metric: target.value }))}
              >
                {[metric, ...unused].map((name) => (
                  <option key={name} value={name}>
                    {metricName(name)}
                  </option>
                ))}
              </select>
              <select key={metric} className="grow" name="op" aria-label={`Comparison ${number}`} defaultValue={op}>
                {choices.metrics[metric]?.map((symbol) => (
                  <option key={symbol} value={symbol}>
                    {COMPARISONS[symbol]}
                  </option>
                ))}
              </select>
              <input
                className="grow"
                name="value"
                aria-label={`Threshold ${number}`}
                aria-invalid={!!error}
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
                disabledBecause={rows.length === 1 && choices.needs_a_criterion && "This study needs a criterion."}
                onClick={() => change(rows.filter((row) => row.key !== key))}
              />
            </div>
          );
        })}
        {next && (
          <Button
            variant="quiet"
            icon={Plus}
            onClick={() => change([...rows, { key: (rows.at(-1)?.key ?? 0) + 1, metric: next }])}
          >
            Add criterion
          </Button>
        )}
      </div>
    </fieldset>
  );
}

const optionsOf = (names: string[]) =>
  [...new Set(names)].map((name) => (
    <option key={name} value={name}>
      {name}
    </option>
  ));

export function HoldoutFields({
  plan,
  contract,
  holdout,
  choices,
  errorAt,
}: Props & { plan: PlanState; holdout: Holdout }) {
  const [split, setSplit] = useState<string>(holdout.split ?? "");
  const [target, setTarget] = useState(holdout.target);
  const columns = placesOf(plan, contract).flatMap(([input, column]) => (input === holdout.input ? [column] : []));
  const profiles = plan.attachments.find(({ name }) => name === contract.inputs?.[holdout.input])?.profile.table
    ?.columns;
  const typeOf = (column: unknown) => profiles?.find(({ name }) => name === column)?.type;
  // The evaluator and the metrics were chosen for a target of this type.
  const targets = columns.filter((column) => typeOf(column) === typeOf(holdout.target));
  const needsAColumn = choices.splits.find((choice) => (choice.split ?? "") === split)?.needs_a_column;
  return (
    <fieldset>
      <legend>Sealed test rows</legend>
      <div className="fields">
        {typeof target === "string" && (
          <Field label="Column to predict" error={errorAt("holdout.target")}>
            <select name="target" value={target} onChange={(event) => setTarget(event.target.value)}>
              {optionsOf([...targets, target])}
            </select>
          </Field>
        )}
        {choices.splits.length > 1 && (
          <Field label="Split" error={errorAt("holdout.split")}>
            <select name="split" value={split} onChange={(event) => setSplit(event.target.value)}>
              {choices.splits.map(({ split }) => (
                <option key={split ?? ""} value={split ?? ""}>
                  {SPLITS[split ?? ""]}
                </option>
              ))}
            </select>
          </Field>
        )}
        {choices.splits.length > 1 && (needsAColumn || (holdout.by && split === (holdout.split ?? ""))) && (
          <Field label="Split by the column" error={errorAt("holdout.by")}>
            <select name="by" required defaultValue={holdout.by ?? ""}>
              <option value="" disabled>
                Choose one
              </option>
              {optionsOf([...columns.filter((column) => column !== target), ...(holdout.by ? [holdout.by] : [])])}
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

// The codebook in the contract's form: a row for each column that the scientist describes.
import { X } from "lucide-react";
import { useState } from "react";
import type { Contract, Meaning, PlanState, Role } from "@/api/schema";
import { Button } from "@/components";

const ROLES: Record<Role | "", string> = {
  "": "Found from the data",
  measure: "Measure",
  category: "Category",
  unit: "Independent unit",
  block: "Block or batch",
  time: "Time",
  place: "Place",
  count: "Count of cases",
  event: "Event or censoring",
  identifier: "Identifier",
};

/** An input and one of its columns. */
type Place = [string, string];

const items = (text: string) =>
  text
    .split(";")
    .map((item) => item.trim())
    .filter(Boolean);

function level(item: string): [string, string] {
  const [code = "", ...label] = item.split("=");
  return [code.trim(), label.join("=").trim()];
}

export function codebookIn(form: FormData) {
  const codebook = new Map<string, [string, Meaning][]>();
  form.getAll("codebook-place").forEach((place, index) => {
    const text = (name: string) => String(form.getAll(`codebook-${name}`)[index] ?? "").trim();
    const [input, column]: Place = JSON.parse(String(place));
    const meaning: Meaning = {
      role: (text("role") as Role) || undefined,
      label: text("label") || undefined,
      units: text("units") || undefined,
      levels: Object.fromEntries(items(text("levels")).map(level)),
      missing: items(text("missing")),
    };
    codebook.set(input, [...(codebook.get(input) ?? []), [column, meaning]]);
  });
  return Object.fromEntries([...codebook].map(([input, columns]) => [input, Object.fromEntries(columns)]));
}

/** The columns that each table has once it is reshaped. */
export function placesOf(plan: PlanState, contract: Contract): Place[] {
  return Object.entries(contract.inputs ?? {}).flatMap(([input, file]) => {
    const reshape = contract.prepare?.[input]?.reshape;
    const columns = reshape
      ? [...(reshape.keep ?? []), reshape.names_to, reshape.values_to, ...Object.keys(reshape.layouts ?? {})]
      : plan.attachments.find(({ name }) => name === file)?.profile.table?.columns.map(({ name }) => name);
    return (columns ?? []).map((column): Place => [input, column]);
  });
}

interface Props {
  plan: PlanState;
  contract: Contract;
  error?: string;
  /** Removing a row changes no field. */
  onEdit: () => void;
}

export function CodebookFields({ plan, contract, error, onEdit }: Props) {
  const drafted = Object.entries(contract.codebook ?? {}).flatMap(([input, columns]) =>
    Object.keys(columns).map((column) => JSON.stringify([input, column])),
  );
  const [described, setDescribed] = useState(drafted);
  const places = placesOf(plan, contract);
  const hasSeveralTables = new Set(places.map(([input]) => input)).size > 1;
  const nameOf = ([input, column]: Place) => (hasSeveralTables ? `${input}: ${column}` : column);
  const others = places.filter((place) => !described.includes(JSON.stringify(place)));
  if (places.length === 0) return null;
  return (
    <fieldset>
      <legend>
        Codebook <span className="muted">What the columns mean. No verdict goes by their names.</span>
      </legend>
      <div className="stack codebook-fields">
        {described.length > 0 && (
          <div className="codebook-row small muted" aria-hidden>
            {["Column", "Role", "Label", "Units", "Levels", "Missing codes"].map((heading) => (
              <span key={heading}>{heading}</span>
            ))}
          </div>
        )}
        {described.map((key) => {
          const place: Place = JSON.parse(key);
          const [name, meaning] = [nameOf(place), contract.codebook?.[place[0]]?.[place[1]]];
          const levels = Object.entries(meaning?.levels ?? {}).map(([code, label]) => `${code} = ${label}`);
          return (
            <div key={key} className="codebook-row">
              <input type="hidden" name="codebook-place" value={key} />
              <span title={name}>{name}</span>
              <select name="codebook-role" aria-label={`Role of ${name}`} defaultValue={meaning?.role ?? ""}>
                {Object.entries(ROLES).map(([role, words]) => (
                  <option key={role} value={role}>
                    {words}
                  </option>
                ))}
              </select>
              <input name="codebook-label" aria-label={`Label of ${name}`} defaultValue={meaning?.label ?? ""} />
              <input name="codebook-units" aria-label={`Units of ${name}`} defaultValue={meaning?.units ?? ""} />
              <input
                name="codebook-levels"
                aria-label={`Levels of ${name}`}
                placeholder="1 = yes; 2 = no"
                pattern="[^;=]+=[^;]+(;[^;=]+=[^;]+)*;?\s*"
                title="Write each code, an equals sign and its label, with semicolons between them."
                defaultValue={levels.join("; ")}
              />
              <input
                name="codebook-missing"
                aria-label={`Missing codes of ${name}`}
                placeholder="-999; n.d."
                defaultValue={meaning?.missing?.join("; ")}
              />
              <Button
                variant="quiet"
                icon={X}
                label={`Remove ${name} from the codebook`}
                onClick={() => {
                  setDescribed(described.filter((other) => other !== key));
                  onEdit();
                }}
              />
            </div>
          );
        })}
        {others.length > 0 && (
          <select
            aria-label="Describe a column"
            aria-invalid={!!error}
            value=""
            onChange={(event) => setDescribed([...described, event.target.value])}
          >
            <option value="">Describe a column…</option>
            {others.map((place) => (
              <option key={JSON.stringify(place)} value={JSON.stringify(place)}>
                {nameOf(place)}
              </option>
            ))}
          </select>
        )}
      </div>
    </fieldset>
  );
}

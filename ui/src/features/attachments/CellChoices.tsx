// On a table's card: which cells are missing values, and which columns are text.
import { X } from "lucide-react";
import { useState } from "react";
import type { TableOptions, TableProfile } from "@/api/schema";
import { Button, Field, reportProblem } from "@/components";

interface Props {
  table: TableProfile;
  options: TableOptions;
  onChange(options: TableOptions): Promise<void>;
}

type ByColumn = Record<string, string[]>;

const adding = (list: string[] = [], item: string) => [...new Set([...list, item])];
const without = (list: string[] = [], item: string) => list.filter((other) => other !== item);

function changed(lists: ByColumn = {}, column: string, change: typeof adding, marker: string): ByColumn {
  const all = new Map(Object.entries(lists));
  all.set(column, change(all.get(column), marker));
  return Object.fromEntries([...all].filter(([, markers]) => markers.length > 0));
}

const pairs = (lists: ByColumn = {}) =>
  Object.entries(lists).flatMap(([column, markers]) => markers.map((marker) => ({ column, marker })));

/** What holds now, each with the options that undo it. */
function inForce(table: TableProfile, options: TableOptions): { label: string; undo: TableOptions }[] {
  const { missing, missing_in, not_missing_in, text_columns } = options;
  const found = Object.fromEntries(table.columns.map((column) => [column.name, column.missing_codes ?? []]));
  return [
    ...(missing ?? []).map((marker) => ({
      label: `${marker} is missing in all columns`,
      undo: { missing: without(missing, marker) },
    })),
    ...pairs(missing_in).map(({ column, marker }) => ({
      label: `${marker} is missing in ${column}`,
      undo: { missing_in: changed(missing_in, column, without, marker) },
    })),
    ...pairs(found).map(({ column, marker }) => ({
      label: `${marker} is missing in ${column}`,
      undo: { not_missing_in: changed(not_missing_in, column, adding, marker) },
    })),
    ...pairs(not_missing_in).map(({ column, marker }) => ({
      label: `${marker} is a value in ${column}`,
      undo: { not_missing_in: changed(not_missing_in, column, without, marker) },
    })),
    ...(text_columns ?? []).map((column) => ({
      label: `${column} is kept as text`,
      undo: { text_columns: without(text_columns, column) },
    })),
  ];
}

export function CellChoices({ table, options, onChange }: Props) {
  const [typed, setTyped] = useState("");
  const [column, setColumn] = useState("");
  const marker = typed.trim();
  const change = (changes: TableOptions) => onChange({ ...options, ...changes });
  const names = table.columns.map(({ name }) => name);
  const choices = inForce(table, options);

  async function addMarker() {
    await change(
      column
        ? { missing_in: changed(options.missing_in, column, adding, marker) }
        : { missing: adding(options.missing, marker) },
    );
    setTyped("");
  }
  const offer = (name: string) => (
    <option key={name} value={name}>
      {name}
    </option>
  );

  return (
    <div className="cell-choices">
      <div className="row wrap attachment-settings">
        <Field label="Missing value">
          <input
            value={typed}
            placeholder="-999"
            onChange={(event) => setTyped(event.target.value)}
            onKeyDown={(event) => {
              if (event.key !== "Enter") return;
              // The card stands in the form that sends the message.
              event.preventDefault();
              if (marker) addMarker().catch(reportProblem);
            }}
          />
        </Field>
        <Field label="In">
          <select value={column} onChange={(event) => setColumn(event.target.value)}>
            <option value="">All columns</option>
            {names.map(offer)}
          </select>
        </Field>
        <Button disabledBecause={!marker && "Type a marker first."} onClick={addMarker}>
          Add marker
        </Button>
      </div>
      <div className="attachment-settings">
        <Field label="Keep as text">
          <select
            value=""
            onChange={({ target }) =>
              change({ text_columns: adding(options.text_columns, target.value) }).catch(reportProblem)
            }
          >
            <option value="">Choose a column</option>
            {names.filter((name) => !options.text_columns?.includes(name)).map(offer)}
          </select>
        </Field>
      </div>
      {choices.length > 0 && (
        <ul className="row wrap small" aria-label="How cells are read">
          {choices.map(({ label, undo }) => (
            <li key={label} className="row">
              <span className="truncate">{label}</span>
              <Button variant="quiet" icon={X} label={`Undo: ${label}`} onClick={() => change(undo)} />
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}

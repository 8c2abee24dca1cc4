// On a table's card: which cells are missing values, and which columns are text, numbers or elapsed time.
import { X } from "lucide-react";
import { useState } from "react";
import type { ElapsedUnit, TableOptions, TableProfile } from "@/api/schema";
import { Button, Field, reportProblem } from "@/components";

interface Props {
  table: TableProfile;
  options: TableOptions;
  onChange(options: TableOptions): Promise<void>;
}

const UNITS: ElapsedUnit[] = ["seconds", "minutes", "hours", "days"];
const SUBTOTALS = { read: "Subtotals are data", leave_out: "Subtotals are left out" };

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
  const { missing, missing_in, not_missing_in, text_columns, number_columns, elapsed = {} } = options;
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
    ...(number_columns ?? []).map((column) => ({
      label: `${column} is read as numbers`,
      undo: { number_columns: without(number_columns, column) },
    })),
    ...(options.fill_down ?? []).map((column) => ({
      label: `${column} is filled down`,
      undo: { fill_down: without(options.fill_down ?? [], column) },
    })),
    ...(options.subtotals ? [{ label: SUBTOTALS[options.subtotals], undo: { subtotals: undefined } }] : []),
    ...Object.entries(elapsed).map(([column, unit]) => ({
      label: `${column} is counted in ${unit}`,
      undo: { elapsed: Object.fromEntries(Object.entries(elapsed).filter(([other]) => other !== column)) },
    })),
  ];
}

export function CellChoices({ table, options, onChange }: Props) {
  const [typed, setTyped] = useState("");
  const [column, setColumn] = useState("");
  const [unit, setUnit] = useState<ElapsedUnit>("hours");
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
  const ofType = (...types: string[]) =>
    table.columns.filter(({ type }) => types.includes(type)).map(({ name }) => name);
  const picker = (label: string, among: string[], changes: (name: string) => TableOptions) => (
    <Field label={label}>
      <select value="" onChange={({ target }) => change(changes(target.value)).catch(reportProblem)}>
        <option value="">Choose a column</option>
        {among.filter((name) => !options.text_columns?.includes(name)).map(offer)}
      </select>
    </Field>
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
      <div className="row wrap attachment-settings">
        {picker("Keep as text", names, (name) => ({ text_columns: adding(options.text_columns, name) }))}
        {picker("Read as numbers", ofType("text"), (name) => ({
          number_columns: adding(options.number_columns, name),
        }))}
      </div>
      <div className="row wrap attachment-settings">
        <Field label="Count time in">
          <select value={unit} onChange={({ target }) => setUnit(target.value as ElapsedUnit)}>
            {UNITS.map(offer)}
          </select>
        </Field>
        {picker("For the times or dates of", ofType("text", "datetime"), (name) => ({
          elapsed: { ...options.elapsed, [name]: unit },
        }))}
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

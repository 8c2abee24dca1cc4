// On a file's card: its raw grid, in which the table's header and range are marked.
import { type KeyboardEvent, useState } from "react";
import type { Attachment, Grid, Separator, TableOptions } from "@/api/schema";
import { Button, Failed, Field, Loaded, reportProblem } from "@/components";
import { type GridQuery, Pages, RawGrid, useGrid } from "./RawGrid";
import { areaOf } from "./ranges";

const SEPARATORS: Record<Separator, string> = {
  comma: "Commas",
  semicolon: "Semicolons",
  tab: "Tabs",
  pipe: "Bars",
  whitespace: "Spaces",
};

const OF_LAYOUT = ["range", "table", "header_row", "first_row", "last_row", "unnamed_column", "pad_rows"] as const;

/** Whether the reader is unsure where the table is, and not what its cells mean. */
export const asksForLayout = ({ problem, options }: Attachment) =>
  !!problem?.choices.some((choice) => OF_LAYOUT.some((option) => choice.options[option] !== options[option]));

interface Props {
  attachment: Attachment;
  onChange(options: TableOptions): Promise<void>;
}

export function Marking({ attachment: { id, name, options }, onChange }: Props) {
  const [query, setQuery] = useState<GridQuery>({
    sheet: options.sheet ?? undefined,
    separator: options.separator ?? undefined,
  });
  const [marked, setMarked] = useState(options.range);
  const [headerRows, setHeaderRows] = useState(options.header_rows ?? 1);
  const [skipped, setSkipped] = useState(() => {
    const top = areaOf(options.range ?? "")?.top;
    return top && options.first_row ? options.first_row - top - headerRows : 0;
  });
  const [error, setError] = useState<unknown>();
  const found = useGrid(id, query);

  function cutAnew(changes: GridQuery) {
    setQuery({ ...query, from: 1, ...changes });
    setMarked(undefined);
  }

  function show(grid: Grid) {
    const range = marked ?? grid.blocks[0]?.range ?? "";
    const area = areaOf(range);
    async function read() {
      if (!area) return;
      // The other choices name lines and columns of the earlier reading.
      const { decimal, date_order, encoding, missing, hidden_rows } = options;
      const marking: TableOptions = {
        ...{ decimal, date_order, encoding, missing, hidden_rows, range },
        sheet: grid.sheets.length > 1 ? grid.sheet : undefined,
        separator: grid.separator,
        header_rows: headerRows === 1 ? undefined : headerRows,
        first_row: skipped > 0 ? area.top + headerRows + skipped : undefined,
      };
      setError(undefined);
      await onChange(marking).catch(setError);
    }
    function onKeyDown(event: KeyboardEvent) {
      if (event.key !== "Enter") return;
      // The card stands in the form that sends the message.
      event.preventDefault();
      read().catch(reportProblem);
    }
    function pick(block: string) {
      const top = areaOf(block)?.top ?? 1;
      setMarked(block);
      if (!grid.rows.some(({ line }) => line === top)) setQuery({ ...query, from: Math.max(1, top - 3) });
    }
    const count = (label: string, value: number, change: (value: number) => void) => (
      <Field label={label}>
        <input
          type="number"
          min={0}
          max={20}
          value={value}
          onKeyDown={onKeyDown}
          onChange={({ target }) => change(Math.max(0, Math.min(20, Math.trunc(Number(target.value)))))}
        />
      </Field>
    );
    return (
      <>
        <div className="row wrap attachment-settings">
          <p className="grow small muted">Drag over the table with its header, or hold Shift and use the arrow keys.</p>
          {grid.sheets.length > 1 && (
            <Field label="In the sheet">
              <select value={grid.sheet ?? ""} onChange={({ target }) => cutAnew({ sheet: target.value })}>
                {grid.sheets.map((sheet) => (
                  <option key={sheet}>{sheet}</option>
                ))}
              </select>
            </Field>
          )}
          {!grid.sheet && (
            <Field label="Cut at">
              <select
                value={grid.separator ?? ""}
                onChange={({ target }) => cutAnew({ separator: target.value as Separator })}
              >
                {!grid.separator && <option value="">No separator</option>}
                {Object.entries(SEPARATORS).map(([separator, words]) => (
                  <option key={separator} value={separator}>
                    {words}
                  </option>
                ))}
              </select>
            </Field>
          )}
        </div>
        {grid.blocks.length > 0 && (
          <fieldset className="row wrap marking-blocks" aria-label="Blocks that were found">
            {grid.blocks.map((block) => (
              <Button key={block.range} pressed={block.range === range} onClick={() => pick(block.range)}>
                <span className="truncate">{block.title}</span> <code>{block.range}</code>
              </Button>
            ))}
          </fieldset>
        )}
        <RawGrid label={`Cells of ${name}`} {...{ grid, range, headerRows }} onMark={setMarked} onConfirm={read} />
        <Pages grid={grid} from={query.from} onTurn={(from) => setQuery({ ...query, from })} />
        <div className="row wrap attachment-settings">
          <Field label="Range">
            <input
              value={range}
              placeholder="B10:G14"
              spellCheck={false}
              onKeyDown={onKeyDown}
              onChange={({ target }) => setMarked(target.value)}
            />
          </Field>
          {area && area.bottom < Infinity && grid.next_line && (
            <Button onClick={() => setMarked(range.replace(/\d+\s*$/, ""))}>To the end</Button>
          )}
          {count("Header rows", headerRows, setHeaderRows)}
          {count("Then skip", skipped, setSkipped)}
          <span className="push">
            <Button variant="primary" disabledBecause={!area && "Mark a range first."} onClick={read}>
              Read this range
            </Button>
          </span>
        </div>
        {error !== undefined && <Failed error={error} />}
      </>
    );
  }

  return (
    <div className="stack tight marking">
      <Loaded query={found}>{show}</Loaded>
      {found.error && found.data && <Failed error={found.error} />}
    </div>
  );
}

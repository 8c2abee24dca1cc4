// A file's cells as they stand. With `onMark`, a range of them is marked by dragging, or by Shift and the arrow keys.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { type KeyboardEvent, type PointerEvent, useEffect, useId, useRef, useState } from "react";
import { api, body } from "@/api/client";
import type { Grid, Separator } from "@/api/schema";
import { Button, Loaded } from "@/components";
import { areaOf, between, holds, letters, type Place } from "./ranges";
import "./attachments.css";
import "./grid.css";

const STEPS: Record<string, [rows: number, columns: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-10, 0],
  PageDown: [10, 0],
  Home: [0, -Infinity],
  End: [0, Infinity],
};

export interface GridQuery {
  from?: number;
  sheet?: string;
  separator?: Separator;
}

export const useGrid = (id: string, query: GridQuery) =>
  useQuery({
    queryKey: ["grid", id, query],
    queryFn: () => body(api.GET("/api/v1/attachments/{id}/grid", { params: { path: { id }, query } })),
    placeholderData: keepPreviousData,
    staleTime: Infinity,
  });

interface Props {
  label: string;
  grid: Grid;
  range?: string;
  headerRows?: number;
  onMark?(range: string): void;
  onConfirm?(): void;
}

export function RawGrid({ label, grid, range = "", headerRows = 1, onMark, onConfirm }: Props) {
  const id = useId();
  const frame = useRef<HTMLDivElement>(null);
  const [ends, setEnds] = useState<{ anchor: Place; cursor: Place }>();
  const lines = grid.rows.map(({ line }) => line);
  const columns = Array.from({ length: Math.max(1, ...grid.rows.map(({ cells }) => cells.length)) }, (_, at) => at);
  const [area, blocks] = [areaOf(range), grid.blocks.map((block) => areaOf(block.range))];
  const idOf = ({ line, column }: Place) => `${id}${line}-${column}`;
  // A range that was typed or picked has the cursor at its first cell.
  const corner = { line: area?.top ?? lines[0] ?? 1, column: area?.left ?? 0 };
  const { anchor, cursor } =
    ends && between(ends.anchor, ends.cursor) === range ? ends : { anchor: corner, cursor: corner };
  const cursorId = idOf(cursor);
  const isDragged = ends?.cursor === cursor;

  useEffect(() => {
    const [box, cell] = [frame.current, document.getElementById(cursorId)];
    if (!box || !cell || !range) return;
    // The page around it must stay where it is, unless the keyboard is at work here.
    if (isDragged) cell.scrollIntoView({ block: "nearest", inline: "nearest" });
    else box.scrollTop = cell.offsetTop - 3 * cell.offsetHeight;
  }, [cursorId, range, isDragged]);

  function move(to: Place, extend: boolean) {
    const moved = { anchor: extend ? anchor : to, cursor: to };
    setEnds(moved);
    onMark?.(between(moved.anchor, to));
  }
  function point(event: PointerEvent, place: Place) {
    if (event.buttons === 1) move(place, event.shiftKey || event.type !== "pointerdown");
  }
  function press(event: KeyboardEvent) {
    const step = STEPS[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    if (!step) return onConfirm?.();
    const reach = (by: number) => (by && (event.ctrlKey || event.metaKey) ? by * Infinity : by);
    const within = (place: number, count: number) => Math.max(0, Math.min(count - 1, place));
    const line = lines[within(lines.indexOf(cursor.line) + reach(step[0]), lines.length)] ?? cursor.line;
    move({ line, column: within(cursor.column + reach(step[1]), columns.length) }, event.shiftKey);
  }

  function partOf(place: Place) {
    if (area && holds(area, place)) return place.line < area.top + headerRows ? "header" : "data";
    return blocks.some((block) => holds(block, place)) ? "block" : undefined;
  }
  const marking = onMark && {
    role: "grid",
    "aria-multiselectable": true,
    "aria-activedescendant": lines.includes(cursor.line) && cursor.column < columns.length ? cursorId : undefined,
    onKeyDown: press,
  };
  return (
    <div ref={frame} className="attachment-scroller raw-grid">
      <table aria-label={label} tabIndex={0} {...marking}>
        <thead>
          <tr>
            <th scope="col">Line</th>
            {columns.map((column) => (
              <th key={column} scope="col">
                {letters(column)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {grid.rows.map(({ line, cells }, index) => (
            <tr key={line} data-set-off={line > (lines[index - 1] ?? line) + 1}>
              <th scope="row">{line}</th>
              {columns.map((column) => {
                const place = { line, column };
                const marks = onMark && {
                  id: idOf(place),
                  "aria-selected": holds(area, place),
                  "data-part": partOf(place),
                  "data-cursor": idOf(place) === cursorId,
                  onPointerDown: (event: PointerEvent) => point(event, place),
                  onPointerEnter: (event: PointerEvent) => point(event, place),
                };
                const runsOn = cells[column] && !cells.slice(column + 1).some(Boolean) && !cells[column - 1];
                return (
                  <td key={column} title={cells[column]} {...marks}>
                    {runsOn ? <span className="runs-on">{cells[column]}</span> : cells[column]}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Pages({ grid, from = 1, onTurn }: { grid: Grid; from?: number; onTurn(from: number): void }) {
  const { next_line: next, columns, rows } = grid;
  const shown = Math.max(0, ...rows.map(({ cells }) => cells.length));
  if (from === 1 && !next && columns <= shown) return null;
  return (
    <div className="row small muted">
      <span className="grow">
        Lines {rows[0]?.line} to {rows.at(-1)?.line}
        {columns > shown && `, and the first ${shown} columns of those up to ${letters(columns - 1)}`}
      </span>
      {from > 1 && <Button onClick={() => onTurn(Math.max(1, from - 200))}>Earlier lines</Button>}
      {next && <Button onClick={() => onTurn(next)}>Later lines</Button>}
    </div>
  );
}

/** Every cell of a staged file, page by page. */
export function AllCells({ id, label }: { id: string; label: string }) {
  const [from, setFrom] = useState(1);
  return (
    <Loaded query={useGrid(id, { from })}>
      {(grid) => (
        <>
          <RawGrid label={label} grid={grid} />
          <Pages grid={grid} from={from} onTurn={setFrom} />
        </>
      )}
    </Loaded>
  );
}

// Ranges of a raw grid, written as in a spreadsheet: B10:G14, B10:G to the end, or 10:14 for whole rows.

/** Lines count from 1, and columns from 0. */
export interface Place {
  line: number;
  column: number;
}

/** An open side is at infinity. */
export interface Area {
  top: number;
  bottom: number;
  left: number;
  right: number;
}

export const letters = (column: number): string =>
  (column >= 26 ? letters(Math.floor(column / 26) - 1) : "") + String.fromCharCode(65 + (column % 26));

const columnOf = (name: string) => [...name].reduce((sum, letter) => 26 * sum + letter.charCodeAt(0) - 64, 0) - 1;

export function areaOf(range: string): Area | undefined {
  const [, left, top, right, bottom] = /^([A-Z]*)(\d+):([A-Z]*)(\d*)$/.exec(range.trim().toUpperCase()) ?? [];
  if (!top) return undefined;
  return {
    top: Number(top),
    bottom: bottom ? Number(bottom) : Infinity,
    left: left ? columnOf(left) : 0,
    right: right ? columnOf(right) : Infinity,
  };
}

export function between(one: Place, other: Place) {
  const corner = (pick: typeof Math.min) => `${letters(pick(one.column, other.column))}${pick(one.line, other.line)}`;
  return `${corner(Math.min)}:${corner(Math.max)}`;
}

export const holds = (area: Area | undefined, { line, column }: Place) =>
  !!area && area.top <= line && line <= area.bottom && area.left <= column && column <= area.right;

// What changed between two texts, with a few lines of context.
import { structuredPatch } from "diff";
import { useMemo } from "react";
import "./viewers.css";

interface DiffProps {
  before: string;
  after: string;
  /** What to say if nothing changed. */
  same?: string;
}

export function Diff({ before, after, same = "There is no difference." }: DiffProps) {
  const { hunks } = useMemo(
    () => structuredPatch("", "", `${before.trimEnd()}\n`, `${after.trimEnd()}\n`),
    [before, after],
  );
  if (hunks.length === 0) return <p className="muted">{same}</p>;
  return (
    <pre className="code">
      {hunks.flatMap((hunk) => [
        <div key={hunk.newStart} className="hunk">
          Line {hunk.newStart}
        </div>,
        ...hunk.lines.map((line, index) => {
          const Line = line[0] === "+" ? "ins" : line[0] === "-" ? "del" : "div";
          return (
            <Line key={`${hunk.newStart}:${index}`} data-gutter={line[0]}>
              {line.slice(1)}
            </Line>
          );
        }),
      ])}
    </pre>
  );
}

// What changed between two texts, with a few lines of context.
import { structuredPatch } from "diff";
import { useMemo } from "react";
import "./viewers.css";

export function Diff({ before, after }: { before: string; after: string }) {
  const { hunks } = useMemo(
    () => structuredPatch("", "", `${before.trimEnd()}\n`, `${after.trimEnd()}\n`),
    [before, after],
  );
  if (hunks.length === 0) return <p className="muted">There is no difference.</p>;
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

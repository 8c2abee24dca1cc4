// Python source with colours and line numbers.
import { classHighlighter, highlightCode } from "@lezer/highlight";
import { parser } from "@lezer/python";
import { type ReactNode, useMemo } from "react";
import "./viewers.css";

function colouredLines(source: string) {
  const lines: ReactNode[][] = [[]];
  highlightCode(
    source,
    parser.parse(source),
    classHighlighter,
    (text, classes) => {
      const line = lines.at(-1) ?? [];
      line.push(
        classes ? (
          <span key={line.length} className={classes}>
            {text}
          </span>
        ) : (
          text
        ),
      );
    },
    () => lines.push([]),
  );
  return lines;
}

export default function Code({ source }: { source: string }) {
  const lines = useMemo(() => colouredLines(source.trimEnd()), [source]);
  return (
    <pre className="code">
      {lines.map((line, index) => (
        <div key={index} data-gutter={index + 1}>
          {line}
        </div>
      ))}
    </pre>
  );
}

// What a drafted study of a solver shows before approval: the adapter, and a sample exchange with the solver.
import type { Draft } from "@/api/schema";
import "./plugins.css";

export function Exhibits({ draft }: { draft: Draft }) {
  return draft.exhibits?.map(({ title, text }, index) => (
    <details key={title} open={index === 0}>
      <summary>{title}</summary>
      <pre className="plugin-text">{text}</pre>
    </details>
  ));
}

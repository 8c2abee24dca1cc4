// Saves the report of a run, or of one answer of a conversation, in the format that the user chooses.
import { kindOf } from "@/api/log";
import { Button } from "@/components";
import { save } from "./save";
import "./room.css";

const FORMATS = { pdf: "PDF", docx: "Word", html: "HTML", md: "Markdown" };

export function SaveReport({ id, entry }: { id: string; entry?: string }) {
  const formats = entry ? { ...FORMATS, ipynb: "Notebook" } : FORMATS;
  const route = (format: string) =>
    `/${kindOf(id)}/${id}/report?${new URLSearchParams({ format, ...(entry && { entry }) })}`;
  return (
    <fieldset className="row wrap report-formats" aria-label="Save the report">
      <span className="small muted">Save the report as</span>
      {Object.entries(formats).map(([format, name]) => (
        <Button key={format} onClick={() => save(route(format), `report.${format}`)}>
          {name}
        </Button>
      ))}
    </fieldset>
  );
}

// The earlier studies that the user picks as context for a new one.
import { History, X } from "lucide-react";
import { useState } from "react";
import { isTerminal } from "@/api/log";
import { Button, Dialog, Failed, SearchBox } from "@/components";
import { useRuns } from "@/features/studies/queries";
import { StudyLink } from "@/features/studies/StudyLink";
import { useFound } from "./found";

const MOST_PICKED = 3;

interface Props {
  ids: string[];
  onChange: (ids: string[]) => void;
}

export function PickedStudies({ ids, onChange }: Props) {
  return ids.map((id) => <Picked key={id} id={id} onRemove={() => onChange(ids.filter((it) => it !== id))} />);
}

function Picked({ id, onRemove }: { id: string; onRemove: () => void }) {
  return (
    <div className="row follows">
      <History />
      <span className="grow truncate">
        Learns from{" "}
        <strong>
          <StudyLink id={id} />
        </strong>
      </span>
      <Button variant="quiet" icon={X} label="Do not use this study" onClick={onRemove} />
    </div>
  );
}

/** It stands outside the request's form, so that Enter in its search box sends nothing. */
export function StudyPicker({ ids, onChange, onClose }: Props & { onClose: () => void }) {
  const [text, setText] = useState("");
  const { runs = [] } = useRuns({});
  const { found, isSearching, error } = useFound(text.trim());
  const all = text.trim() ? found : runs.map((run) => ({ ...run, title: run.objective }));
  const ended = all.flatMap(({ run_id, title, status }) =>
    run_id && isTerminal(status) ? [{ id: run_id, title }] : [],
  );
  return (
    <Dialog title="Use earlier studies" onClose={onClose}>
      <div className="stack">
        <p className="muted">
          The model is given the goal, approach and chosen script of up to {MOST_PICKED} studies, and none of their data
          or scores.
        </p>
        <div className="row">
          <SearchBox label="Search all studies" value={text} onChange={setText} />
        </div>
        <ul className="stack tight" aria-label="Studies that have ended">
          {ended.slice(0, 10).map(({ id, title }) => (
            <li key={id}>
              <label className="row">
                <input
                  type="checkbox"
                  checked={ids.includes(id)}
                  disabled={!ids.includes(id) && ids.length >= MOST_PICKED}
                  onChange={({ target }) => onChange(target.checked ? [...ids, id] : ids.filter((it) => it !== id))}
                />
                <span className="grow truncate">{title}</span>
              </label>
            </li>
          ))}
        </ul>
        {error && <Failed error={error} />}
        {ended.length === 0 && !isSearching && !error && <p className="muted">No study that has ended matches.</p>}
        <div className="buttons">
          <Button variant="primary" onClick={onClose}>
            Done
          </Button>
        </div>
      </div>
    </Dialog>
  );
}

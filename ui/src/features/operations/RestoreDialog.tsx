// What a backup holds, and the choice of one study or of everything.
import { useState } from "react";
import type { BackupContents, EnabledPlugin } from "@/api/schema";
import { Badge, Button, Card, Dialog, Form, Notice, SearchBox, Submit } from "@/components";
import { formatDate, plural } from "@/lib/format";

const MOST_LISTED = 50;

export const pluginsInWords = (plugins: EnabledPlugin[]) =>
  plugins
    .map(({ name, version, trusted }) => `${name} ${version} (enabled${trusted ? " and trusted" : ""})`)
    .join(", ");

interface Props {
  contents: BackupContents;
  /** With no id, everything. */
  onRestore: (id?: string) => Promise<unknown>;
  onClose: () => void;
}

export function RestoreDialog({ contents: { studies, enabled_plugins: plugins }, onRestore, onClose }: Props) {
  const [text, setText] = useState("");
  const words = text.toLowerCase().split(/\s+/);
  const matching = studies
    .filter(({ id, title }) => words.every((word) => `${id} ${title}`.toLowerCase().includes(word)))
    .toSorted((one, other) => Number(one.is_here) - Number(other.is_here));
  return (
    <Dialog title="What the backup holds" variant="wide" onClose={onClose}>
      <div className="stack">
        <div className="row">
          <SearchBox label="Search the backup" value={text} onChange={setText} />
        </div>
        <Card flush>
          <ul className="rows" aria-label="Studies in the backup">
            {matching.slice(0, MOST_LISTED).map(({ id, title, created_at, is_here }) => (
              <li key={id} className="row wrap">
                <div className="grow">
                  <p className="truncate">{title}</p>
                  <p className="small muted">{formatDate(created_at)}</p>
                </div>
                {is_here && <Badge>Here already</Badge>}
                <Form label={`Restore ${title}`} onSubmit={() => onRestore(id)} onDone={onClose}>
                  <Submit variant="plain">{is_here ? "Repair its files" : "Restore it"}</Submit>
                </Form>
              </li>
            ))}
            {matching.length === 0 && <li className="muted">{text ? "No study matches." : "It holds no study."}</li>}
            {matching.length > MOST_LISTED && (
              <li className="muted">Search to find the {plural(matching.length - MOST_LISTED, "other")}.</li>
            )}
          </ul>
        </Card>
        <Form label="Restore everything" onSubmit={() => onRestore()} onDone={onClose}>
          <p className="muted">
            Everything means each study, plugin and section of the settings that is missing here. Nothing is replaced.
          </p>
          {plugins.length > 0 && <Notice tone="warn" title={`It brings back ${pluginsInWords(plugins)}.`} />}
          <div className="buttons">
            <Button onClick={onClose}>Not now</Button>
            <Submit>Restore everything</Submit>
          </div>
        </Form>
      </div>
    </Dialog>
  );
}

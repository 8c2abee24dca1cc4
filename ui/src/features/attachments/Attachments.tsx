// The attachments of a message that is being written: a place to drop them, and a card for each.
import { Link2, RotateCcw, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Transfer } from "@/api/schema";
import { Button, Failed, Meter } from "@/components";
import { formatBytes } from "@/lib/format";
import { AttachmentCard } from "./AttachmentCard";
import { DropZone } from "./DropZone";
import { LinkDialog } from "./LinkDialog";
import { type Arrival, dismiss, stage, type useStaged } from "./staging";
import "./attachments.css";

interface AttachmentsProps {
  staged: ReturnType<typeof useStaged>;
  /** They share one line with the buttons that attach. */
  actions?: ReactNode;
  /** What to drop, where that is only tables. */
  invitation?: string;
}

export function Attachments({ staged: { draft, items, transfers, arriving }, actions, invitation }: AttachmentsProps) {
  const [linking, setLinking] = useState(false);
  // They arrive one after another, and two may have one name.
  const first = arriving.find(({ problem }) => !problem);
  return (
    <section className="attachments" aria-label="Attachments">
      {items.length + arriving.length > 0 && (
        <ul className="attachments">
          {items.map((attachment, index) => (
            <AttachmentCard
              key={attachment.id}
              attachment={attachment}
              hasANamesake={items.findIndex(({ name }) => name === attachment.name) < index}
            />
          ))}
          {arriving.map((arrival) => (
            <ArrivalRow
              key={arrival.key}
              arrival={arrival}
              transfer={transfers.find(({ name }) => arrival === first && name === arrival.name)}
              onLink={() => setLinking(true)}
            />
          ))}
        </ul>
      )}
      <DropZone draft={draft} actions={actions} onlyTables={invitation} onLink={() => setLinking(true)} />
      {linking && <LinkDialog draft={draft} onClose={() => setLinking(false)} />}
    </section>
  );
}

function ArrivalRow({ arrival, transfer, onLink }: { arrival: Arrival; transfer?: Transfer; onLink: () => void }) {
  const { name, draft, source, problem } = arrival;
  const close = (
    <Button variant="quiet" icon={X} label={problem ? "Dismiss" : `Cancel ${name}`} onClick={() => dismiss(arrival)} />
  );
  if (problem) {
    const local = source && "path" in source ? source : undefined;
    function link() {
      dismiss(arrival);
      if (local) stage(draft, { ...local, link: true });
      else onLink();
    }
    // The runtime's hint offers linking only where that would serve.
    const mayLink = /\blink (it|the folder),/i.test(problem.hint) && !local?.link;
    const actions = (
      <div className="row">
        {mayLink && (
          <Button icon={Link2} onClick={link}>
            Link instead
          </Button>
        )}
        {source && problem.code === "RUNTIME_UNAVAILABLE" && (
          <Button icon={RotateCcw} onClick={() => stage(draft, source)}>
            Try again
          </Button>
        )}
        {close}
      </div>
    );
    return (
      <li>
        <Failed error={{ ...problem, message: `${name} was not attached. ${problem.message}` }} action={actions} />
      </li>
    );
  }
  const { done_bytes: done = 0, total_bytes: total = 0 } = arrival.progress ?? transfer ?? {};
  const text = done < total ? `${formatBytes(done)} of ${formatBytes(total)}` : total ? "Profiling" : "Reading";
  return (
    <li className="attachment arriving row">
      <div className="grow" role="status">
        <Meter label={name} used={total && done / total} text={text} />
      </div>
      {close}
    </li>
  );
}

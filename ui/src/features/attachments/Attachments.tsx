// The attachments of a study that is being written: a place to drop them, and a card for each.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Link2, X } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { api, body } from "@/api/client";
import type { Attachment, Transfer } from "@/api/schema";
import { Button, Failed, Meter } from "@/components";
import { formatBytes } from "@/lib/format";
import { AttachmentCard } from "./AttachmentCard";
import { DropZone } from "./DropZone";
import { LinkDialog } from "./LinkDialog";
import { type Arrival, arrivals, DRAFT, dismiss, MAX_ATTACHMENTS, stage } from "./staging";
import "./attachments.css";

interface AttachmentsProps {
  ids: string[];
  onChange: (ids: string[]) => void;
  /** Told why planning must wait, or null. */
  onBlocked: (reason: string | null) => void;
}

export function Attachments({ ids, onChange, onBlocked }: AttachmentsProps) {
  const arriving = arrivals.use();
  const [linking, setLinking] = useState(false);
  const isBusy = arriving.some(({ problem }) => !problem);
  const asked = ids.join(",");
  const { data, isPlaceholderData } = useQuery({
    queryKey: ["attachments", asked],
    queryFn: () => body(api.GET("/api/v1/attachments", { params: { query: { draft: DRAFT, ids: asked } } })),
    // Only a source on the runtime's machine can change unasked.
    refetchInterval: ({ state }) => (isBusy ? 250 : state.data?.items.some(({ source }) => source) && 1500),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const items = data?.items ?? [];
  const staged = data && !isPlaceholderData ? items.map(({ id }) => id).join(",") : asked;
  const blocked = isBusy || staged !== asked ? "An attachment is still being read." : whyBlocked(items);

  const report = useEffectEvent((now: string) => now !== asked && onChange(now.split(",").filter(Boolean)));
  const block = useEffectEvent(onBlocked);
  useEffect(() => void report(staged), [staged]);
  useEffect(() => block(blocked), [blocked]);

  return (
    <section className="attachments" aria-label="Attachments">
      {items.length + arriving.length > 0 && (
        <ul className="attachments">
          {items.map((attachment) => (
            <AttachmentCard
              key={attachment.staged_at}
              attachment={attachment}
              onReplaced={(id) => onChange(ids.map((other) => (other === attachment.id ? id : other)))}
            />
          ))}
          {arriving.map((arrival) => (
            <ArrivalRow
              key={arrival.key}
              arrival={arrival}
              transfer={data?.transfers.find(({ name }) => name === arrival.name)}
              onLink={() => setLinking(true)}
            />
          ))}
        </ul>
      )}
      <DropZone onLink={() => setLinking(true)} />
      {linking && <LinkDialog onClose={() => setLinking(false)} />}
    </section>
  );
}

function whyBlocked(items: Attachment[]) {
  const unsettled = items.find(({ problem }) => problem);
  const stale = items.find(({ linked, changed }) => linked && changed);
  if (unsettled) return `Choose how to read ${unsettled.name}.`;
  if (stale) return `Restage ${stale.name}, which has changed.`;
  return items.length > MAX_ATTACHMENTS ? `A study takes at most ${MAX_ATTACHMENTS} attachments.` : null;
}

function ArrivalRow({ arrival, transfer, onLink }: { arrival: Arrival; transfer?: Transfer; onLink: () => void }) {
  const { name, source, problem } = arrival;
  const close = (
    <Button variant="quiet" icon={X} label={problem ? "Dismiss" : `Cancel ${name}`} onClick={() => dismiss(arrival)} />
  );
  if (problem) {
    function link() {
      dismiss(arrival);
      if ("path" in source) stage({ ...source, link: true });
      else onLink();
    }
    // The runtime's hint offers linking only where that would serve.
    const mayLink = /\blink (it|the folder),/i.test(problem.hint) && !("path" in source && source.link);
    const actions = (
      <div className="row">
        {mayLink && (
          <Button icon={Link2} onClick={link}>
            Link instead
          </Button>
        )}
        {close}
      </div>
    );
    return (
      <li>
        <Failed error={problem} action={actions} />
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

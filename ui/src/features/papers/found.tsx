// Papers in a conversation: those that it found, the requests that it sent, and the references of an answer.
import { Globe } from "lucide-react";
import type { Lookup, Paper, Reference, ReferenceCheck } from "@/api/schema";
import { Badge, Button, type Tone } from "@/components";
import { Fold } from "@/features/conversation/Fold";
import { save } from "@/features/room/save";
import { plural } from "@/lib/format";

const MARKS: Record<ReferenceCheck, { label: string; tone: Tone } | undefined> = {
  found: undefined,
  retracted: { label: "Retracted", tone: "bad" },
  no_such_doi: { label: "No such DOI", tone: "bad" },
  other_title: { label: "DOI of another work", tone: "bad" },
  unchecked: { label: "Unchecked", tone: "warn" },
};

export function PaperHeading({ paper, place }: { paper: Paper; place?: string }) {
  const { title, authors = [], year, venue, doi, arxiv, is_retracted } = paper;
  const names = authors.map(({ family }) => family);
  const who = names.length > 3 ? `${names[0]} et al.` : names.join(", ");
  const facts = [who, year, venue, doi ? `doi:${doi}` : arxiv && `arXiv:${arxiv}`, place];
  return (
    <>
      <p className="verbatim">
        <strong>{title}</strong> {is_retracted && <Badge tone="bad">Retracted</Badge>}
      </p>
      <p className="small muted verbatim">{facts.filter(Boolean).join(" · ")}</p>
    </>
  );
}

export function FoundPapers({ text, papers }: { text: string; papers: Paper[] }) {
  return (
    <>
      <p className="muted">{text}</p>
      <ul className="stack" aria-label="Papers">
        {papers.map((paper) => (
          <li key={paper.key}>
            <PaperHeading paper={paper} />
          </li>
        ))}
      </ul>
    </>
  );
}

export function Requests({ lookups = [] }: { lookups?: Lookup[] }) {
  if (lookups.length === 0) return null;
  return (
    <ul className="stack tight small muted" aria-label="Requests that were sent">
      {lookups.map(({ service, url, outcome }, index) => (
        <li key={index} className="verbatim">
          {service}: <code>{url}</code> ({outcome})
        </li>
      ))}
    </ul>
  );
}

/** Those that checked an answer's DOIs. */
export function CheckingRequests({ lookups = [] }: { lookups?: Lookup[] }) {
  if (lookups.length === 0) return null;
  return (
    <Fold icon={Globe} title={`Checked with ${plural(lookups.length, "request")}`}>
      <Requests lookups={lookups} />
    </Fold>
  );
}

export function References({ id, entry, references }: { id: string; entry: string; references: Reference[] }) {
  const saveAs = (format: string) => () =>
    save(`/plans/${id}/report?${new URLSearchParams({ format, entry })}`, `references.${format}`);
  const hasEntries = references.some(({ check, paper }) => paper && (check !== "other_title" || !paper.doi));
  return (
    <section className="stack tight" aria-label="References">
      <div className="row">
        <h3 className="grow">References</h3>
        {hasEntries && (
          <>
            <span className="small muted">Save as</span>
            <Button onClick={saveAs("bib")}>BibTeX</Button>
            <Button onClick={saveAs("ris")}>RIS</Button>
          </>
        )}
      </div>
      <ul className="stack tight">
        {references.map(({ text, check }, index) => (
          <li key={index} className="verbatim">
            {text} {MARKS[check] && <Badge tone={MARKS[check].tone}>{MARKS[check].label}</Badge>}
          </li>
        ))}
      </ul>
    </section>
  );
}

// The studies that have a search's words somewhere other than in their titles, or that are archived.
import { Link } from "wouter";
import type { FoundStudy } from "@/api/schema";
import { Badge, Card, Section } from "@/components";
import { addressOf, PLACES } from "./found";

export function FoundWithin({ found, words }: { found: FoundStudy[]; words: string }) {
  if (found.length === 0) return null;
  return (
    <div className="padded">
      <Section title="Found elsewhere" description="In the messages, reports, code and failures of all studies.">
        <Card flush>
          <ul className="rows">
            {found.map((study) => (
              <li key={study.run_id ?? study.plan_id} className="stack tight">
                <div className="row">
                  <strong className="truncate">{study.title}</strong>
                  {study.by_meaning && <Badge tone="accent">By meaning</Badge>}
                </div>
                {study.hits.map((hit, index) => (
                  <Link key={index} href={addressOf(study, hit, words)} className="row">
                    <Badge>{PLACES[hit.place]}</Badge>
                    <span className="truncate link">{hit.excerpt}</span>
                  </Link>
                ))}
              </li>
            ))}
          </ul>
        </Card>
      </Section>
    </div>
  );
}

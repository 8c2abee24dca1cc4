// The containers and labels that pages are laid out with.
import type { LucideIcon } from "lucide-react";
import { type ReactNode, useId } from "react";

export type Tone = "neutral" | "accent" | "good" | "warn" | "bad";

interface PageProps {
  title: string;
  /** Shown before the title. */
  lead?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, lead, actions, children }: PageProps) {
  return (
    <>
      <title>{`${title} · Scientific Agent`}</title>
      <header className="page-header row">
        {lead}
        <h1 className="truncate" title={title}>
          {title}
        </h1>
        <div className="row push page-actions">{actions}</div>
      </header>
      {children}
    </>
  );
}

interface SectionProps {
  title: string;
  description?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Section({ title, description, actions, children }: SectionProps) {
  const id = useId();
  return (
    <section className="section" aria-labelledby={id}>
      <div className="row section-heading">
        <div className="grow">
          <h2 id={id}>{title}</h2>
          {description && <p className="muted">{description}</p>}
        </div>
        {actions}
      </div>
      {children}
    </section>
  );
}

/** A bordered box. A `flush` one has no padding, for a table or a list of rows. */
export function Card({ children, flush }: { children: ReactNode; flush?: boolean }) {
  return <div className={flush ? "card flush" : "card stack"}>{children}</div>;
}

export function Badge(props: { tone?: Tone; icon?: LucideIcon; title?: string; children: ReactNode }) {
  return (
    <span className={`badge tone-${props.tone ?? "neutral"}`} title={props.title}>
      {props.icon && <props.icon />}
      {props.children}
    </span>
  );
}

export function Bullets({ sentences }: { sentences: string[] }) {
  return (
    <ul className="bullets">
      {sentences.map((sentence, index) => (
        <li key={index}>{sentence}</li>
      ))}
    </ul>
  );
}

/** Names with their values. An entry with no value is left out. */
export function Facts({ facts, inline }: { facts: Record<string, ReactNode>; inline?: boolean }) {
  return (
    <dl className={inline ? "facts inline" : "facts"}>
      {Object.entries(facts)
        .filter(([, value]) => value != null && value !== false && value !== "")
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

interface MeterProps {
  label: string;
  /** Shares of the whole, from 0 to 1. */
  used: number;
  reserved?: number;
  text: string;
  note?: string | false;
  tone?: Tone;
}

export function Meter({ label, used, reserved = 0, text, note, tone = "accent" }: MeterProps) {
  const percent = (share: number) => `${Math.min(1, share) * 100}%`;
  return (
    <div className={`meter tone-${tone}`}>
      <div className="row">
        <span className="grow truncate">{label}</span>
        <span className="number muted small">{text}</span>
      </div>
      <div className="meter-track" aria-hidden>
        <span style={{ width: percent(used) }} />
        <span className="reserved" style={{ width: percent(reserved) }} />
      </div>
      {note && <p className="meter-note">{note}</p>}
    </div>
  );
}

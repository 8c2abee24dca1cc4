// Loading, empty and failed, each with a look of its own.
import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, CircleCheck, Info, LoaderCircle, type LucideIcon, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { forWindow, toProblem } from "@/api/problem";
import type { Tone } from "./surfaces";

export function Spinner() {
  return <LoaderCircle className="spin" />;
}

export function Loading({ label = "Loading" }: { label?: string }) {
  return (
    <div className="loading" role="status" aria-label={label}>
      <span />
      <span />
      <span />
    </div>
  );
}

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <Icon />
      <strong>{title}</strong>
      {children}
    </div>
  );
}

const NOTICE_ICONS = { neutral: Info, accent: Info, good: CircleCheck, warn: TriangleAlert, bad: CircleAlert };

interface NoticeProps {
  tone: Tone;
  title: ReactNode;
  children?: ReactNode;
  action?: ReactNode;
  role?: "alert" | "status";
}

export function Notice({ tone, title, children, action, role }: NoticeProps) {
  const Icon = NOTICE_ICONS[tone];
  return (
    <div className={`notice tone-${tone}`} role={role}>
      <Icon />
      <div className="grow">
        <p className="notice-title verbatim">{title}</p>
        {children}
      </div>
      {action}
    </div>
  );
}

/** A failure with its cause, its next step and its code. `error` is a runtime failure or anything thrown. */
export function Failed({ error, action, tone = "bad" }: { error: unknown; action?: ReactNode; tone?: Tone }) {
  const { code, message, hint } = toProblem(error);
  return (
    <Notice tone={code === "JOB_STOPPED" ? "neutral" : tone} role="alert" title={message} action={action}>
      <p className="verbatim">
        {forWindow(hint)} <code className="failure-code">{code}</code>
      </p>
    </Notice>
  );
}

interface LoadedProps<Data> {
  query: Pick<UseQueryResult<Data, unknown>, "data" | "error"> & { refetch(): unknown };
  children: (data: Data) => ReactNode;
}

/** Data that was once loaded stays on show, even when a later refresh fails. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>) {
  if (query.data !== undefined) return children(query.data);
  if (!query.error) return <Loading />;
  const retry = (
    <button type="button" className="button plain" onClick={() => query.refetch()}>
      Try again
    </button>
  );
  return (
    <div className="load-failure">
      <Failed error={query.error} action={retry} />
    </div>
  );
}

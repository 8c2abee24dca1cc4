// Settings → Diagnostics: the doctor's checks, failures across studies, and what to send with a report of a fault.
import { useQuery } from "@tanstack/react-query";
import { CircleCheck, Download } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, body, queries } from "@/api/client";
import { kindOf } from "@/api/log";
import { forWindow } from "@/api/problem";
import type { Checkup, LogLevel } from "@/api/schema";
import { Badge, Button, Card, Empty, Loaded, reportProblem, Section, Segments } from "@/components";
import { save } from "@/features/room/save";
import { formatDate, inWords, plural } from "@/lib/format";

const TONES = { passed: "good", warning: "warn", failed: "bad" } as const;
const LEVELS = (["error", "warning", "info", "debug"] as const).map((value) => ({ value, label: inWords(value) }));

export default function Diagnostics() {
  return (
    <>
      <Doctor />
      <Incidents />
      <Reporting />
    </>
  );
}

function Doctor() {
  const [checkup, setCheckup] = useState<Checkup>();
  const check = async () => setCheckup(await body(api.POST("/api/v1/doctor", { body: { offline: false } })));
  return (
    <Section
      title="Diagnostics"
      description="Tries all that a study needs. Each provider is asked one short question."
      actions={
        <Button variant="primary" onClick={check}>
          Run the checks
        </Button>
      }
    >
      {checkup && (
        <Card flush>
          <ul className="rows" aria-label="Checks">
            {checkup.checks.map(({ name, status, message, hint }, index) => (
              <li key={index} className="row">
                <div className="grow">
                  <p className="verbatim">
                    <strong>{inWords(name)}</strong> {message}
                  </p>
                  {hint && <p className="muted verbatim">{forWindow(hint)}</p>}
                </div>
                <Badge tone={TONES[status]}>{inWords(status)}</Badge>
              </li>
            ))}
          </ul>
        </Card>
      )}
    </Section>
  );
}

function Incidents() {
  const query = useQuery({ queryKey: ["studies", "incidents"], queryFn: () => body(api.GET("/api/v1/incidents")) });
  return (
    <Section title="Incidents" description="Failures across all studies, grouped by cause, the latest first.">
      <Loaded query={query}>
        {({ items, has_more }) => (
          <Card flush>
            {items.length === 0 && <Empty icon={CircleCheck} title="Nothing has failed" />}
            <ul className="rows">
              {items.map(({ fingerprint, code, message, hint, count, last_at, runs }) => (
                <li key={fingerprint} className="stack tight">
                  <div className="row">
                    <code className="grow">{code}</code>
                    <span className="muted small">
                      {plural(count, "time")}, last on {formatDate(last_at)}
                    </span>
                  </div>
                  <p className="verbatim">{message}</p>
                  <p className="muted verbatim">{forWindow(hint)}</p>
                  <div className="row small">
                    {runs.slice(0, 3).map((id) => (
                      <Link key={id} href={`/${kindOf(id)}/${id}`} className="mono">
                        {id}
                      </Link>
                    ))}
                  </div>
                </li>
              ))}
              {has_more && (
                <li className="muted">
                  These are the latest {items.length}. <code>scientific-agent incidents</code> lists them all.
                </li>
              )}
            </ul>
          </Card>
        )}
      </Loaded>
    </Section>
  );
}

function Reporting() {
  const queryKey = ["settings", "logging"];
  const query = useQuery({ queryKey, queryFn: () => body(api.GET("/api/v1/settings/logging")) });
  async function setLevel(level: LogLevel) {
    queries.setQueryData(queryKey, await body(api.PUT("/api/v1/settings/logging", { body: { level } })));
  }
  return (
    <Section
      title="Report a fault"
      description="The export holds versions, settings and the end of the log, and no key, data or personal path."
      actions={
        <Button icon={Download} onClick={() => save("/diagnostics", "diagnostics.json")}>
          Export
        </Button>
      }
    >
      <Loaded query={query}>
        {({ level = "info" }) => (
          <Card>
            <div className="row">
              <span className="grow">Log level</span>
              <Segments
                label="Log level"
                value={level}
                options={LEVELS}
                onChange={(chosen) => setLevel(chosen).catch(reportProblem)}
              />
            </div>
          </Card>
        )}
      </Loaded>
    </Section>
  );
}

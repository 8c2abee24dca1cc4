// Settings → Sandbox: whether jobs have one, and permission to run them without.
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, body, queries } from "@/api/client";
import { forWindow } from "@/api/problem";
import type { SandboxStatus } from "@/api/schema";
import { Card, Confirm, Loaded, Notice, reportProblem, Section, Toggle } from "@/components";

const queryKey = ["sandbox"];

async function allow(allow_unsandboxed: boolean) {
  queries.setQueryData(queryKey, await body(api.PUT("/api/v1/sandbox", { body: { allow_unsandboxed } })));
}

export default function Sandbox() {
  const query = useQuery({ queryKey, queryFn: () => body(api.GET("/api/v1/sandbox")) });
  const [asking, setAsking] = useState(false);
  return (
    <Section title="Sandbox" description="It keeps a job from your files, the network and the test rows.">
      <Loaded query={query}>
        {(status) => (
          <div className="stack">
            <Trial status={status} />
            <Card flush>
              <div className="rows">
                <Toggle
                  label="Run jobs where there is no sandbox"
                  hint="A sandbox that works is always used. A verdict reached without one is marked as not sealed."
                  checked={status.allow_unsandboxed}
                  onChange={(on) => (on ? setAsking(true) : allow(false).catch(reportProblem))}
                />
              </div>
            </Card>
          </div>
        )}
      </Loaded>
      {asking && (
        <Confirm
          title="Run jobs with no sandbox?"
          action="Allow it"
          danger
          onConfirm={() => allow(true)}
          onClose={() => setAsking(false)}
        >
          Code that a model wrote could then read, change and send away all your files and keys. It could read the test
          rows too, so each verdict will say that its holdout was not sealed.
        </Confirm>
      )}
    </Section>
  );
}

function Trial({ status: { name, failure, allow_unsandboxed } }: { status: SandboxStatus }) {
  if (!failure)
    return (
      <Notice tone="good" title={`Jobs run under ${name}`}>
        A trial job could not see the data directory.
      </Notice>
    );
  return (
    <Notice
      tone={allow_unsandboxed ? "warn" : "bad"}
      title={allow_unsandboxed ? "Jobs run with no sandbox" : "Jobs are refused"}
    >
      <p className="verbatim">{failure.message}</p>
      {!allow_unsandboxed && <p>{forWindow(failure.hint)}</p>}
    </Notice>
  );
}

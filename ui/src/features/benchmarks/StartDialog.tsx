// Chooses a spec and what to measure on it, checks that its tasks can run, and starts it.
import { FolderOpen } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { api, body } from "@/api/client";
import { forWindow } from "@/api/problem";
import type { Checkup } from "@/api/schema";
import { Button, Dialog, Field, Form, Notice, Submit } from "@/components";
import { useProviders } from "@/features/providers/data";
import { useResultOf } from "@/lib/hooks";
import { platform } from "@/platform";
import { Trials, useTrials } from "./Trials";

export function StartDialog({ onClose, ...given }: { spec: string; onClose: () => void }) {
  const [, navigate] = useLocation();
  const [spec, setSpec] = useState(given.spec);
  const [provider, setProvider] = useState("");
  const [out, setOut] = useState("");
  const providers = useProviders().data?.items ?? [];
  const trials = useTrials({ spec: spec.trim(), provider: provider || null });
  const request = { body: { ...trials.request, out: out.trim() || null } };
  const [checkup, setCheckup] = useResultOf<Checkup>(request);
  const start = async () => navigate(`/benchmarks/${(await body(api.POST("/api/v1/benchmarks", request))).id}`);
  async function check() {
    await trials.refresh();
    setCheckup(await body(api.POST("/api/v1/benchmarks/prepare", request)));
  }
  const lacking = checkup?.checks.filter((check) => check.status !== "passed");
  const { native } = platform;
  return (
    <Dialog title="Run a benchmark" variant="wide" onClose={onClose}>
      <Form label="Run a benchmark" onSubmit={start}>
        <Field label="Spec" hint="The whole path, on the machine that the runtime runs on.">
          <input required spellCheck={false} value={spec} onChange={(event) => setSpec(event.target.value)} />
        </Field>
        <Field label="Model" hint="Each trial may spend the budget that the spec gives it.">
          <select value={provider} onChange={(event) => setProvider(event.target.value)}>
            <option value="">As the spec's config says</option>
            {providers.map(({ name, model }) => (
              <option key={name} value={name}>
                {model} at {name}
              </option>
            ))}
          </select>
        </Field>
        <Field label="Result folder" hint="Left empty, it is beside the spec. One that has begun is resumed.">
          <input spellCheck={false} value={out} onChange={(event) => setOut(event.target.value)} />
        </Field>
        <Trials {...trials} />
        {lacking?.length === 0 && <Notice tone="good" role="status" title="Every task is ready." />}
        {lacking?.map(({ name, status, message, hint }, index) => (
          <Notice key={index} tone={status === "failed" ? "bad" : "warn"} role="status" title={`${name}: ${message}`}>
            <p className="verbatim">{forWindow(hint)}</p>
          </Notice>
        ))}
        <div className="buttons">
          {native && (
            <Button
              icon={FolderOpen}
              onClick={async () => setSpec((await native.pickPaths({ folder: false }))[0] ?? spec)}
            >
              Browse
            </Button>
          )}
          <Button onClick={onClose}>Not now</Button>
          <Button disabledBecause={!spec.trim() && "Give a spec first."} onClick={check}>
            Check the tasks
          </Button>
          <Submit disabledBecause={trials.obstacle}>Start</Submit>
        </div>
      </Form>
    </Dialog>
  );
}

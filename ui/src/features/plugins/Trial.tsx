// Trying one capability with its example or other inputs, and the trace of that try.
import { CircleStop, Play } from "lucide-react";
import { useState } from "react";
import { api, body } from "@/api/client";
import type { PluginCapability, Trial } from "@/api/schema";
import { Button, Facts, Failed, Field, Form, Notice, Submit } from "@/components";
import { formatBytes, formatScore } from "@/lib/format";
import { useResultOfForm, useStoppable } from "@/lib/hooks";

function readJson(fields: FormData, name: string) {
  const text = String(fields.get(name)).trim();
  try {
    return text ? JSON.parse(text) : undefined;
  } catch (error) {
    throw { code: "INVALID_REQUEST", message: `${name} cannot be read: ${error}`, hint: "Give a JSON object." };
  }
}

interface TrialProps {
  path: string;
  /** It changes when a file of the plugin is saved. */
  fingerprint?: string;
  capabilities: PluginCapability[];
}

export function TrialForm({ path, fingerprint, capabilities }: TrialProps) {
  const [chosen, setChosen] = useState<string>();
  const [trial, setTrial, onEdit] = useResultOfForm<Trial>(fingerprint);
  const { run: unlessStopped, stop } = useStoppable();
  const declared = capabilities.find(({ id }) => id === chosen) ?? capabilities[0];
  if (!declared) return null;
  const { id: capability, example } = declared;

  async function run(fields: FormData) {
    setTrial(undefined);
    const given = {
      inputs: readJson(fields, "Inputs"),
      artifact_inputs: readJson(fields, "Files"),
      stubs: readJson(fields, "Stubs"),
    };
    const request = { path, capability, ...given };
    setTrial(await unlessStopped((signal) => body(api.POST("/api/v1/workshop/run", { body: request, signal }))));
  }
  const json = (name: string, hint: string, placeholder: object = {}) => (
    <Field key={`${capability} ${name}`} label={name} hint={hint}>
      <textarea name={name} className="mono" rows={2} spellCheck={false} placeholder={JSON.stringify(placeholder)} />
    </Field>
  );

  return (
    <Form label="Try a capability" onSubmit={run} onChange={onEdit} className="stack trial">
      <Field label="Capability" hint={declared.description}>
        <select value={capability} onChange={(event) => setChosen(event.target.value)}>
          {capabilities.map(({ id }) => (
            <option key={id}>{id}</option>
          ))}
        </select>
      </Field>
      <div className="fields">
        {json("Inputs", "JSON, or else the example's", example.inputs)}
        {json("Files", "A full path for each role, or else the example's", example.artifact_inputs)}
        {json("Stubs", "JSON, or else stubs.yaml, or else the example's", example.stubs)}
      </div>
      <div className="row">
        <Submit icon={Play}>Try it</Submit>
        {stop && (
          <Button icon={CircleStop} onClick={stop}>
            Stop
          </Button>
        )}
      </div>
      {trial && <TrialResult trial={trial} />}
    </Form>
  );
}

function TrialResult({ trial }: { trial: Trial }) {
  const metrics = trial.metrics.map(({ name, value }) => [name, formatScore(value)]);
  const values = Object.keys(trial.values).length > 0 && <code>{JSON.stringify(trial.values)}</code>;
  return (
    <>
      {trial.failure ? <Failed error={trial.failure} /> : <Notice tone="good" role="status" title="It worked" />}
      <table aria-label="Trace" className="trace">
        <thead>
          <tr>
            <th className="number">Time</th>
            <th>Event</th>
            <th>What</th>
          </tr>
        </thead>
        <tbody>
          {trial.trace.map(({ ms, kind, text }, index) => (
            <tr key={index}>
              <td className="number muted">{ms} ms</td>
              <td>{kind}</td>
              <td className="mono verbatim">{text}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <Facts facts={{ ...Object.fromEntries(metrics), Values: values }} />
      {trial.files.map(({ name, size, preview }) => (
        <details key={name}>
          <summary>
            <code>{name}</code> <span className="muted">{formatBytes(size)}</span>
          </summary>
          <pre className="plugin-text">{preview ?? "It is not text."}</pre>
        </details>
      ))}
      {trial.output && <pre className="plugin-text">{trial.output}</pre>}
    </>
  );
}

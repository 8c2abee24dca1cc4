// Running an opened crate again, and how its numbers compare.
import { CircleStop, FolderOpen, RotateCcw } from "lucide-react";
import { useState } from "react";
import { api, body, machine } from "@/api/client";
import type { Reproduction } from "@/api/schema";
import { Badge, Bullets, Button, Card, Failed, Field, Form, Section, Submit, Toggle } from "@/components";
import { metricName } from "@/features/studies/scores";
import { useResultOf, useStoppable } from "@/lib/hooks";
import { platform } from "@/platform";
import { withCrate } from "./upload";

/** `lacking` has the inputs that the crate leaves out, each with the name that its file had. */
export function Reproducing({ file, lacking }: { file: File; lacking: Record<string, string> }) {
  const [asksForPackages, setAsksForPackages] = useState(false);
  const [ownSoftware, setOwnSoftware] = useState(false);
  const [copies, setCopies] = useState<Record<string, string>>({});
  const [found, setFound] = useResultOf<Reproduction>([ownSoftware, copies]);
  const { run, stop } = useStoppable();

  async function reproduce() {
    setFound(undefined);
    const params = {
      query: { allow_packages: asksForPackages, own_software: ownSoftware, inputs: JSON.stringify(copies) },
    };
    const reply = run((signal) => body(api.POST("/api/v1/crates/reproduce", { params, ...withCrate(file, signal) })));
    const result = await reply.catch((error: { code?: string }) => {
      setAsksForPackages(error.code === "CONFIRMATION_REQUIRED");
      throw error;
    });
    setFound(result);
  }

  return (
    <Section
      title="Reproduce"
      description="The winning path runs in the sandbox, with no model, apart from your studies. Leaving this page cancels it."
    >
      <Form label="Reproduce" onSubmit={reproduce}>
        {Object.entries(lacking).map(([name, original]) => (
          <OwnCopy
            key={name}
            original={original}
            path={copies[name] ?? ""}
            onChange={(path) => setCopies({ ...copies, [name]: path })}
          />
        ))}
        <Toggle
          label="Use my own software"
          hint="The crate's code gets the Python, paths and variables named under Settings → Execution, licences included."
          checked={ownSoftware}
          onChange={(isOn) => {
            setOwnSoftware(isOn);
            setAsksForPackages(false);
          }}
        />
        <div className="row">
          <Submit icon={RotateCcw}>{asksForPackages ? "Install them and run it" : "Run it again"}</Submit>
          {stop && (
            <Button icon={CircleStop} onClick={stop}>
              Stop
            </Button>
          )}
          {found && <Badge tone={found.ok ? "good" : "bad"}>{found.ok ? "Reproduced" : "Not reproduced"}</Badge>}
        </div>
      </Form>
      {found?.failure && <Failed error={found.failure} />}
      {found && <Comparison found={found} />}
    </Section>
  );
}

function OwnCopy({ original, path, onChange }: { original: string; path: string; onChange: (path: string) => void }) {
  const { native } = platform;
  return (
    <div className="row">
      <div className="grow">
        <Field
          label={`Your copy of ${original}`}
          hint={`The crate leaves it out. Give its whole path on ${machine.get().host}. Its hash must be the study's.`}
        >
          <input required spellCheck={false} value={path} onChange={(event) => onChange(event.target.value)} />
        </Field>
      </div>
      {native && (
        <Button
          icon={FolderOpen}
          onClick={async () => onChange((await native.pickPaths({ folder: false }))[0] ?? path)}
        >
          Browse
        </Button>
      )}
    </div>
  );
}

function Comparison({ found: { metrics, files, notes, tolerance } }: { found: Reproduction }) {
  const sentences = [
    `A value may differ by ${tolerance.relative} of its size, plus ${tolerance.absolute}.`,
    ...files.map(({ name, difference }) => `${name}: ${difference ?? "the same"}`),
    ...notes,
  ];
  return (
    <>
      <Card flush>
        <table aria-label="Comparison">
          <thead>
            <tr>
              <th>Metric</th>
              <th className="number">Recorded</th>
              <th className="number">Reproduced</th>
              <th>Result</th>
            </tr>
          </thead>
          <tbody>
            {metrics.map(({ name, recorded, reproduced, matches }) => (
              <tr key={name}>
                <th scope="row">{metricName(name)}</th>
                <td className="number">{recorded?.toPrecision(9) ?? "–"}</td>
                <td className="number">{reproduced?.toPrecision(9) ?? "–"}</td>
                <td className={matches ? undefined : "toned tone-bad"}>
                  {matches ? "Matches" : reproduced == null ? "Missing" : "Differs"}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </Card>
      <Bullets sentences={sentences} />
    </>
  );
}

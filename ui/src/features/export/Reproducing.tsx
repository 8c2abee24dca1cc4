// Running an opened crate again, and how its numbers compare.
import { RotateCcw } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { api, body } from "@/api/client";
import type { Reproduction } from "@/api/schema";
import { Badge, Bullets, Card, Failed, Form, Section, Submit, Toggle } from "@/components";
import { metricName } from "@/features/studies/scores";
import { useResultOf } from "@/lib/hooks";
import { withCrate } from "./upload";

export function Reproducing({ file }: { file: File }) {
  const [asksForPackages, setAsksForPackages] = useState(false);
  const [ownSoftware, setOwnSoftware] = useState(false);
  const [found, setFound] = useResultOf<Reproduction>(ownSoftware);
  const running = useRef<AbortController>(null);
  useEffect(() => () => running.current?.abort(), []);

  async function reproduce() {
    running.current = new AbortController();
    setFound(undefined);
    const params = { query: { allow_packages: asksForPackages, own_software: ownSoftware } };
    const reply = api.POST("/api/v1/crates/reproduce", { params, ...withCrate(file, running.current.signal) });
    const result = await body(reply).catch((error: { code?: string }) => {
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
          {found && <Badge tone={found.ok ? "good" : "bad"}>{found.ok ? "Reproduced" : "Not reproduced"}</Badge>}
        </div>
      </Form>
      {found?.failure && <Failed error={found.failure} />}
      {found && <Comparison found={found} />}
    </Section>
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

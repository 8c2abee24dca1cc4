// Repair, which first shows what it would do.
import { useState } from "react";
import { api, body, queries } from "@/api/client";
import type { Repair } from "@/api/schema";
import { Button, Card, Notice, Section } from "@/components";

function findingsOf({ views, unknown, damaged, applied }: Repair) {
  return [
    ...views.map((log) => [log, "Its lists differ from its events", applied ? "Rebuilt" : "Rebuild them"]),
    ...unknown.map(({ log, what }) => [log, `${what} has no known outcome`, applied ? "Settled" : "Settle as unknown"]),
    ...damaged.map(({ log, what }) => [log, `Damaged: ${what}`, "Restore a backup"]),
  ];
}

export function Repairing() {
  const [repair, setRepair] = useState<Repair>();
  async function ask(apply: boolean) {
    setRepair(await body(api.POST("/api/v1/repair", { body: { apply } })));
    if (apply) void queries.invalidateQueries();
  }
  const findings = repair && findingsOf(repair);
  const canMend = repair && !repair.applied && repair.views.length + repair.unknown.length > 0;
  return (
    <Section
      title="Repair"
      description="Checks every stored file, and every list against the events. Checking changes nothing."
      actions={
        <>
          <Button onClick={() => ask(false)}>Check</Button>
          {canMend && (
            <Button variant="primary" onClick={() => ask(true)}>
              Repair
            </Button>
          )}
        </>
      }
    >
      {findings?.length === 0 && <Notice tone="good" role="status" title="Nothing needs repair" />}
      {!!findings?.length && (
        <Card flush>
          <table>
            <thead>
              <tr>
                <th>Study</th>
                <th>Found</th>
                <th>Remedy</th>
              </tr>
            </thead>
            <tbody>
              {findings.map(([log, found, remedy], index) => (
                <tr key={index}>
                  <td className="mono">{log}</td>
                  <td className="verbatim">{found}</td>
                  <td>{remedy}</td>
                </tr>
              ))}
            </tbody>
          </table>
        </Card>
      )}
    </Section>
  );
}

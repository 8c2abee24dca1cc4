// The archived runs, each of which can be removed for good after a preview.
import { useQuery } from "@tanstack/react-query";
import { Archive } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, body, queries } from "@/api/client";
import type { Purge } from "@/api/schema";
import { Button, Card, Confirm, Empty, Loaded, Section, toast } from "@/components";
import { formatBytes, formatDate, plural } from "@/lib/format";

const of = (id: string) => ({ params: { path: { id } } });

export function Purging() {
  const [preview, setPreview] = useState<Purge>();
  const query = useQuery({
    queryKey: ["studies", "archived"],
    queryFn: () => body(api.GET("/api/v1/runs", { params: { query: { archived: true } } })),
  });

  async function purge(id: string) {
    const { bytes } = await body(api.POST("/api/v1/runs/{id}/purge", of(id)));
    toast(`The run is purged, with ${formatBytes(bytes)} of files.`);
    await queries.invalidateQueries();
  }

  return (
    <Section title="Purge" description="An archived run keeps its files. Purging removes it for good.">
      <Loaded query={query}>
        {({ items, has_more }) => (
          <Card flush>
            {items.length === 0 && (
              <Empty icon={Archive} title="No run is archived">
                Archive one under Studies to list it here.
              </Empty>
            )}
            <ul className="rows">
              {items.map(({ run_id, objective, created_at }) => (
                <li key={run_id} className="row">
                  <Link href={`/runs/${run_id}`} className="grow truncate">
                    {objective}
                  </Link>
                  <span className="muted small">{formatDate(created_at)}</span>
                  <Button onClick={async () => setPreview(await body(api.GET("/api/v1/runs/{id}/purge", of(run_id))))}>
                    Purge
                  </Button>
                </li>
              ))}
              {has_more && <li className="muted">Older ones appear as these are purged.</li>}
            </ul>
          </Card>
        )}
      </Loaded>
      {preview && (
        <Confirm
          title="Purge this run?"
          action="Purge for good"
          danger
          onConfirm={() => purge(preview.run_id)}
          onClose={() => setPreview(undefined)}
        >
          “{preview.objective}” goes, with {plural(preview.events, "event")} and {plural(preview.files, "file")} (
          {formatBytes(preview.bytes)}). Files that other studies use stay. What it cost and its look at the test rows
          still count.
        </Confirm>
      )}
    </Section>
  );
}

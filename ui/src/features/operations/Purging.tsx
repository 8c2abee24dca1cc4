// The archived runs, each of which can be removed for good after a preview.
import { useQuery } from "@tanstack/react-query";
import { Archive } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, body } from "@/api/client";
import type { Purge } from "@/api/schema";
import { Button, Card, Empty, Loaded, Section } from "@/components";
import { formatDate } from "@/lib/format";
import { ConfirmPurge, previewPurge } from "./ConfirmPurge";

export function Purging() {
  const [preview, setPreview] = useState<Purge>();
  const query = useQuery({
    queryKey: ["studies", "archived"],
    queryFn: () => body(api.GET("/api/v1/runs", { params: { query: { archived: true } } })),
  });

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
                  <Button onClick={async () => setPreview(await previewPurge(run_id))}>Purge</Button>
                </li>
              ))}
              {has_more && <li className="muted">Older ones appear as these are purged.</li>}
            </ul>
          </Card>
        )}
      </Loaded>
      {preview && <ConfirmPurge preview={preview} kind="run" onClose={() => setPreview(undefined)} />}
    </Section>
  );
}

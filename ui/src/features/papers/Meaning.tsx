// The embedding model that lets searches go by meaning: its state, and installing or removing it.
import { useQuery } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { api, machine, queries } from "@/api/client";
import type { MeaningStatus } from "@/api/schema";
import { Badge, Button, Card, Failed, Loaded, Section } from "@/components";
import { meaningQuery } from "@/features/search/found";

const refresh = () => queries.invalidateQueries(meaningQuery);

const STATES = {
  not_installed: { label: "Not installed", tone: "neutral" },
  downloading: { label: "Downloading", tone: "accent" },
  ready: { label: "Ready", tone: "good" },
} as const;

export function Meaning() {
  const query = useQuery({
    ...meaningQuery,
    refetchInterval: ({ state: { data } }) => (data?.state === "downloading" || data?.is_indexing) && 1000,
  });
  return (
    <Section
      title="Search by meaning"
      description={`Finds studies and passages that say it in other words. A small model for English runs on ${machine.get().host}, and no text leaves it.`}
    >
      <Loaded query={query}>
        {(status) => (
          <Card>
            <div className="row">
              <div className="grow">
                <h3>{status.model}</h3>
                <p className="small muted">{inWords(status)}</p>
              </div>
              <span role="status">
                <Badge tone={STATES[status.state].tone}>{STATES[status.state].label}</Badge>
              </span>
              {status.state === "not_installed" && (
                <Button icon={Download} onClick={() => api.POST("/api/v1/meaning").then(refresh)}>
                  Install
                </Button>
              )}
              {status.state === "ready" && (
                <Button onClick={() => api.DELETE("/api/v1/meaning").then(refresh)}>Switch off</Button>
              )}
            </div>
            {status.failure && <Failed error={status.failure} />}
          </Card>
        )}
      </Loaded>
    </Section>
  );
}

function inWords({ state, progress, is_indexing }: MeaningStatus) {
  if (state === "downloading") return progress;
  if (state === "not_installed")
    return "Searches go by words. It is downloaded from Hugging Face, and its runtime from PyPI.";
  return is_indexing
    ? "Older texts are being indexed, and until then are found by words."
    : "Searches go by words and meaning.";
}

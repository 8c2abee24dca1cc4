// Where Codex CLI is, its version, and whether it is logged in.
import { useQuery } from "@tanstack/react-query";
import { RefreshCw } from "lucide-react";
import { api, body } from "@/api/client";
import { Button, Facts, Loaded } from "@/components";

export function CodexState({ command }: { command?: string | null }) {
  const state = useQuery({
    queryKey: ["codex", command],
    queryFn: () => body(api.POST("/api/v1/provider-setup/codex", { body: { command } })),
  });
  return (
    <Loaded query={state}>
      {({ path, version, logged_in, message }) => (
        <div className="row small">
          <div className="grow">
            <Facts
              facts={{
                Path: path && <code>{path}</code>,
                Version: version,
                [path ? "Login" : "State"]: (
                  <span className={`toned tone-${logged_in ? "good" : "warn"}`}>{message}</span>
                ),
              }}
            />
          </div>
          <Button icon={RefreshCw} onClick={() => state.refetch()}>
            Refresh
          </Button>
        </div>
      )}
    </Loaded>
  );
}

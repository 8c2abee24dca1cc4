// Where Codex CLI is, its version, and whether it is logged in.
import { useQuery } from "@tanstack/react-query";
import { RefreshCw } from "lucide-react";
import { useState } from "react";
import { api, body } from "@/api/client";
import { Button, Facts, Loaded } from "@/components";

/** The runtime runs `command`, so one that is being typed is checked only on Refresh. */
export function CodexState({ command }: { command?: string | null }) {
  const typed = command || null;
  const [checked, setChecked] = useState(typed);
  const state = useQuery({
    queryKey: ["codex", checked],
    queryFn: () => body(api.POST("/api/v1/provider-setup/codex", { body: { command: checked } })),
  });
  return (
    <div className="row small">
      <div className="grow">
        {typed === checked ? (
          <Loaded query={state}>
            {({ path, version, logged_in, message }) => (
              <Facts
                facts={{
                  Path: path && <code>{path}</code>,
                  Version: version,
                  [path ? "Login" : "State"]: (
                    <span className={`toned tone-${logged_in ? "good" : "warn"}`}>{message}</span>
                  ),
                }}
              />
            )}
          </Loaded>
        ) : (
          <p className="muted">The path has changed. Refresh to check it.</p>
        )}
      </div>
      <Button icon={RefreshCw} onClick={() => (typed === checked ? state.refetch() : setChecked(typed))}>
        Refresh
      </Button>
    </div>
  );
}

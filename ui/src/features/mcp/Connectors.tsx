// The MCP servers that the user has added, with the tools that need no approval.
import { useQuery } from "@tanstack/react-query";
import { Cable, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, body, queries } from "@/api/client";
import type { Connector } from "@/api/schema";
import { Badge, Button, Card, Confirm, Empty, Loaded, reportProblem, Section, Toggle, toast } from "@/components";
import { plural } from "@/lib/format";
import { AddConnector } from "./AddConnector";

const queryKey = ["connectors"];
const refresh = () => queries.invalidateQueries({ queryKey });

export function Connectors() {
  const query = useQuery({ queryKey, queryFn: () => body(api.GET("/api/v1/connectors")) });
  const [adding, setAdding] = useState(false);
  return (
    <Section
      title="Connectors"
      description="MCP servers whose tools the agent may call, such as your lab's database. Each call shows its arguments and waits for your approval."
      actions={
        <Button icon={Plus} onClick={() => setAdding(true)}>
          Add connector
        </Button>
      }
    >
      <Loaded query={query}>
        {({ items }) => (
          <div className="stack">
            {items.map((connector) => (
              <Added key={connector.name} connector={connector} />
            ))}
            {items.length === 0 && (
              <Card flush>
                <Empty icon={Cable} title="None added" />
              </Card>
            )}
          </div>
        )}
      </Loaded>
      {adding && <AddConnector onAdded={refresh} onClose={() => setAdding(false)} />}
    </Section>
  );
}

function Added({ connector: { name, server, has_key, tools } }: { connector: Connector }) {
  const [removing, setRemoving] = useState(false);
  const params = { path: { name } };

  async function test() {
    const tested = await body(api.POST("/api/v1/connectors/{name}/test", { params }));
    await refresh();
    toast(`${name} answers, with ${plural(tested.tools.length, "tool")}.`);
  }
  const allow = (tool: string, allowed: boolean) =>
    api.POST("/api/v1/connectors/{name}/allow", { params, body: { tool, allowed } }).then(refresh, reportProblem);
  const remove = () => api.DELETE("/api/v1/connectors/{name}", { params }).then(refresh);

  return (
    <Card flush>
      <div className="rows">
        <div className="row">
          <div className="grow">
            <h3>{name}</h3>
            <p className="mono muted verbatim">{server.url ?? server.command?.join(" ")}</p>
          </div>
          {has_key && <Badge>Key in the keyring</Badge>}
          <Button onClick={test}>Test</Button>
          <Button variant="quiet" icon={Trash2} label={`Remove ${name}`} onClick={() => setRemoving(true)} />
        </div>
        {tools.map((tool) => (
          <Toggle
            key={tool.name}
            label={`Call ${tool.name} without asking`}
            hint={tool.description}
            checked={tool.allowed}
            onChange={(allowed) => allow(tool.name, allowed)}
          />
        ))}
      </div>
      {removing && (
        <Confirm title={`Remove ${name}?`} action="Remove" danger onConfirm={remove} onClose={() => setRemoving(false)}>
          Its key and your approvals go with it. What it has returned stays in the conversations.
        </Confirm>
      )}
    </Card>
  );
}

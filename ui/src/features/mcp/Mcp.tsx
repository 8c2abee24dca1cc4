// Settings → MCP: the servers whose tools the agent may call, and the lines that give another agent its own.
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, body, machine } from "@/api/client";
import { Card, Field, Loaded, Section } from "@/components";
import { Json, Text } from "@/viewers/Text";
import { Connectors } from "./Connectors";

export default function Mcp() {
  return (
    <>
      <Connectors />
      <Serving />
    </>
  );
}

const APPROVALS = [
  { flag: "", label: "Ask me only for a study that calls my provider" },
  { flag: "--ask", label: "Ask me for every contract" },
  { flag: "--yes", label: "Ask nothing, and spend within the budget" },
];

/** For a POSIX shell. PowerShell reads it alike, unless it holds an apostrophe. */
const quoted = (word: string) => (/^[\w./:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function Serving() {
  const query = useQuery({ queryKey: ["mcp"], queryFn: () => body(api.GET("/api/v1/mcp/command")) });
  const [folder, setFolder] = useState("");
  const [flag, setFlag] = useState("");
  const options = [...(folder.trim() ? ["--folder", folder.trim()] : []), ...(flag ? [flag] : [])];
  return (
    <Section
      title="Use it from another agent"
      description={`An MCP client on ${machine.get().host}, such as a coding agent, can use the sandbox and the evaluators. It needs no provider, and its work shows here as a conversation.`}
    >
      <Card>
        <Field label="Folder that it may read" hint="A full path. Left empty, any file of yours that is not hidden.">
          <input spellCheck={false} value={folder} onChange={({ target }) => setFolder(target.value)} />
        </Field>
        <Field label="Approval">
          <select value={flag} onChange={({ target }) => setFlag(target.value)}>
            {APPROVALS.map(({ flag, label }) => (
              <option key={flag} value={flag}>
                {label}
              </option>
            ))}
          </select>
        </Field>
        <Loaded query={query}>
          {({ command, args }) => (
            <>
              <p className="small muted">For a client that is set up in a JSON file:</p>
              <Json value={{ mcpServers: { "scientific-agent": { command, args: [...args, ...options] } } }} />
              <p className="small muted">For one that asks for a command:</p>
              <Text text={[command, ...args, ...options].map(quoted).join(" ")} label="the command" />
            </>
          )}
        </Loaded>
      </Card>
    </Section>
  );
}

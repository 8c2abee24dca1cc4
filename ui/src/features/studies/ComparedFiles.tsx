// The data and the scripts of two runs, by their content. A contract names them only by their paths.
import { useQuery } from "@tanstack/react-query";
import { api, body } from "@/api/client";
import type { LogEvent } from "@/api/log";
import type { RunSetup } from "@/api/schema";
import { Badge, Card, Loaded, Notice } from "@/components";
import { formatBytes } from "@/lib/format";

function useSetup(id: string) {
  return useQuery({
    queryKey: ["setup", id],
    async queryFn() {
      const params = { path: { id }, query: { after: 0, limit: 1 } };
      const [first] = (await body(api.GET("/api/v1/runs/{id}/events", { params }))).items as LogEvent[];
      return first?.data as RunSetup;
    },
    staleTime: Infinity,
  });
}

export function ComparedFiles({ left, right }: { left: string; right: string }) {
  const [first, second] = [useSetup(left), useSetup(right)];
  return <Loaded query={first}>{(a) => <Loaded query={second}>{(b) => <Files setups={[a, b]} />}</Loaded>}</Loaded>;
}

function Files({ setups }: { setups: RunSetup[] }) {
  const namesIn = (part: "inputs" | "scripts") => [...new Set(setups.flatMap((setup) => Object.keys(setup[part])))];
  const differs = (contentOf: (setup: RunSetup) => unknown) => new Set(setups.map(contentOf)).size > 1;
  const inputs = namesIn("inputs").filter((name) => differs((it) => it.inputs[name]?.attachment.profile.sha256));
  // The id of a script's artifact follows from its content.
  const scripts = namesIn("scripts").filter((name) => differs((it) => it.scripts[name]));
  return (
    <>
      {inputs.length > 0 ? (
        <Notice tone="warn" title="The data differ, so the scores do not compare fairly." />
      ) : (
        <p className="muted">The data are the same.</p>
      )}
      {inputs.length > 0 && (
        <Card flush>
          <table aria-label="Inputs that differ">
            <tbody>
              {inputs.map((name) => (
                <tr key={name}>
                  <th scope="row" className="muted truncate">
                    {name}
                  </th>
                  {setups.map(({ inputs: { [name]: input } }, side) => (
                    <td key={side}>
                      {input ? (
                        <div className="row">
                          <span className="truncate">{input.attachment.name}</span>
                          <span className="muted grow">{formatBytes(input.attachment.profile.size)}</span>
                          <Badge title={`SHA-256 ${input.attachment.profile.sha256}`}>
                            {input.attachment.profile.sha256.slice(0, 12)}
                          </Badge>
                        </div>
                      ) : (
                        <span className="muted">–</span>
                      )}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </Card>
      )}
      {scripts.length > 0 && <Notice tone="neutral" title={`The scripts differ: ${scripts.join(", ")}.`} />}
    </>
  );
}

// Settings → Storage: where things are kept, and how much room they take.
import { useQuery } from "@tanstack/react-query";
import { FolderOpen } from "lucide-react";
import { api, body } from "@/api/client";
import { Button, Card, CopyButton, Loaded, Section } from "@/components";
import { formatBytes } from "@/lib/format";
import { platform } from "@/platform";

export default function Storage() {
  const query = useQuery({ queryKey: ["storage"], queryFn: () => body(api.GET("/api/v1/storage/location")) });
  return (
    <Section title="Storage" description="These folders are on the machine that the runtime runs on.">
      <Loaded query={query}>
        {({ data, data_bytes, cache, cache_bytes }) => (
          <Card flush>
            <ul className="rows">
              <Folder name="Data" note="Studies, artifacts and settings." path={data} bytes={data_bytes} />
              <Folder
                name="Cache"
                note="Python environments. Deleted, they are built again."
                path={cache}
                bytes={cache_bytes}
              />
            </ul>
          </Card>
        )}
      </Loaded>
    </Section>
  );
}

function Folder({ name, note, path, bytes }: { name: string; note: string; path: string; bytes: number }) {
  const { native } = platform;
  return (
    <li className="row">
      <div className="grow">
        <p>
          <strong>{name}</strong> <span className="muted">{note}</span>
        </p>
        <code className="verbatim muted">{path}</code>
      </div>
      <span className="number">{formatBytes(bytes)}</span>
      <CopyButton text={path} label={`Copy the path of ${name}`} />
      {native && (
        <Button variant="quiet" icon={FolderOpen} label={`Reveal ${name}`} onClick={() => native.reveal(path)} />
      )}
    </li>
  );
}

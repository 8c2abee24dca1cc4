// Settings → Storage: where things are kept, and looking after them.
import { useQuery } from "@tanstack/react-query";
import { FolderOpen } from "lucide-react";
import { useState } from "react";
import { api, body, queries } from "@/api/client";
import { Button, Card, CopyButton, Loaded, Section, toast } from "@/components";
import { formatBytes } from "@/lib/format";
import { platform } from "@/platform";
import { Backups } from "./Backups";
import { PathDialog } from "./PathDialog";
import { Purging } from "./Purging";
import { Repairing } from "./Repairing";

export default function Storage() {
  return (
    <>
      <Folders />
      <Backups />
      <Purging />
      <Repairing />
    </>
  );
}

function Folders() {
  const [moving, setMoving] = useState(false);
  const query = useQuery({ queryKey: ["storage"], queryFn: () => body(api.GET("/api/v1/storage/location")) });
  async function move(data: string) {
    queries.setQueryData(["storage"], await body(api.PUT("/api/v1/storage/location", { body: { data } })));
    toast("The data directory has moved.");
  }
  return (
    <Section
      title="Storage"
      description="These folders are on the machine that the runtime runs on."
      actions={<Button onClick={() => setMoving(true)}>Move</Button>}
    >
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
      {moving && (
        <PathDialog
          title="Move the data directory"
          about="Everything is copied and verified before the old copy is removed. No study may be at work meanwhile."
          label="New folder"
          action="Move it there"
          folder
          onSubmit={move}
          onClose={() => setMoving(false)}
        />
      )}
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

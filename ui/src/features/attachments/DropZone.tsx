// The ways to attach: dropping anywhere on the page, the pickers, and linking.
import { FolderPlus, Link2, Paperclip } from "lucide-react";
import { type ChangeEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { Button } from "@/components";
import { platform } from "@/platform";
import { droppedFolder, pickedFolder } from "./folders";
import { stage } from "./staging";

function stagePaths(draft: string, paths: string[]) {
  for (const path of paths) stage(draft, platform.native ? { path, link: false } : { pathToSend: path });
}

interface DropZoneProps {
  draft: string;
  actions?: ReactNode;
  /** The invitation of a zone that takes only tables. */
  onlyTables?: string;
  onLink: () => void;
}

export function DropZone({ draft, actions, onlyTables, onLink }: DropZoneProps) {
  const files = useRef<HTMLInputElement>(null);
  const folder = useRef<HTMLInputElement>(null);
  const isOver = useDrops(draft);

  async function pick(input: HTMLInputElement | null, isFolder: boolean) {
    if (platform.shell) stagePaths(draft, await platform.shell.pickPaths({ folder: isFolder }));
    else input?.click();
  }

  function take({ currentTarget: input }: ChangeEvent<HTMLInputElement>) {
    const chosen = [...(input.files ?? [])];
    if (input === folder.current && chosen.length > 0) stage(draft, { folder: pickedFolder(chosen) });
    else for (const file of chosen) stage(draft, { file });
    // The same file may be chosen again.
    input.value = "";
  }

  const hidden = { type: "file", className: "visually-hidden", tabIndex: -1, onChange: take };
  const variant = actions ? "quiet" : "plain";
  const invitation = isOver
    ? "Drop to attach"
    : !actions && (onlyTables ?? "Drop data, papers, folders or a solver here");
  const words = <span className="grow muted">{invitation}</span>;
  return (
    <div className="drop-zone row wrap" data-over={isOver}>
      {!actions && words}
      <Button variant={variant} icon={Paperclip} onClick={() => pick(files.current, false)}>
        Files
      </Button>
      {!onlyTables && (
        <Button variant={variant} icon={FolderPlus} onClick={() => pick(folder.current, true)}>
          Folder
        </Button>
      )}
      <Button variant={variant} icon={Link2} onClick={onLink}>
        Link large data
      </Button>
      {actions && words}
      {actions}
      <input ref={files} aria-label="Attach files" multiple {...hidden} />
      <input ref={folder} aria-label="Attach a folder" {...{ webkitdirectory: "" }} {...hidden} />
    </div>
  );
}

/** Stages whatever is dropped on the page, and says whether something is being dragged over it. */
function useDrops(draft: string) {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    if (platform.shell) {
      return platform.shell.onPathDrag((drag) => {
        setOver(drag.type === "over");
        if (drag.type === "drop") stagePaths(draft, drag.paths);
      });
    }
    function follow(event: DragEvent) {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(event.type === "dragover");
      if (event.type !== "drop") return;
      for (const item of event.dataTransfer.items) {
        const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
        if (entry?.isDirectory) stage(draft, { folder: droppedFolder(entry as FileSystemDirectoryEntry) });
        else if (file) stage(draft, { file });
      }
    }
    const listening = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      addEventListener(type, follow, { signal: listening.signal });
    }
    return () => listening.abort();
  }, [draft]);
  return isOver;
}

// Asks where large data is, so that it can be used in place.
import { useState } from "react";
import { machine } from "@/api/client";
import { Button, Dialog, Field } from "@/components";
import { platform } from "@/platform";
import { stage } from "./staging";

export function LinkDialog({ draft, onClose }: { draft: string; onClose: () => void }) {
  const [path, setPath] = useState("");

  function link(paths: string[]) {
    for (const chosen of paths) stage(draft, { path: chosen, link: true });
    if (paths.length > 0) onClose();
  }
  const linkTyped = () => link(path.trim() ? [path.trim()] : []);
  const pick = async (folder: boolean) => link((await platform.native?.pickPaths({ folder })) ?? []);

  return (
    <Dialog title="Link large data" onClose={onClose}>
      <div className="stack">
        <p className="muted">
          Linked data stays where it is, at any size. Jobs can read it but not change it, and it is checked against its
          hash before each use.
        </p>
        <Field label="Path" hint={`The full path of a file or folder on ${machine.get().host}.`}>
          <input
            className="mono"
            value={path}
            spellCheck={false}
            onChange={(event) => setPath(event.target.value)}
            onKeyDown={(event) => {
              if (event.key !== "Enter") return;
              // The dialog is inside the message's form, which must not be sent.
              event.preventDefault();
              event.stopPropagation();
              linkTyped();
            }}
          />
        </Field>
        <div className="buttons">
          {platform.native && (
            <>
              <Button onClick={() => pick(false)}>Choose a file</Button>
              <Button onClick={() => pick(true)}>Choose a folder</Button>
            </>
          )}
          <Button variant="primary" disabledBecause={!path.trim() && "Type a path first."} onClick={linkTyped}>
            Link
          </Button>
        </div>
      </div>
    </Dialog>
  );
}

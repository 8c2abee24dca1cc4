// Asks for a path on the runtime's machine, and acts on it.
import { FolderOpen } from "lucide-react";
import { useState } from "react";
import { machine } from "@/api/client";
import { Button, Dialog, Field, Form, Submit } from "@/components";
import { platform } from "@/platform";

interface PathDialogProps {
  title: string;
  about: string;
  label: string;
  /** The words on the button that goes ahead. */
  action: string;
  folder: boolean;
  onSubmit: (path: string) => Promise<unknown>;
  /** Follows a success, in place of `onClose`. */
  onDone?: () => void;
  onClose: () => void;
}

export function PathDialog({ title, about, label, action, folder, onSubmit, onDone, onClose }: PathDialogProps) {
  const [path, setPath] = useState("");
  const { native } = platform;
  return (
    <Dialog title={title} onClose={onClose}>
      <Form label={title} onSubmit={() => onSubmit(path.trim())} onDone={onDone ?? onClose}>
        <p className="muted">{about}</p>
        <Field label={label} hint={`The whole path, on ${machine.get().host}.`}>
          <input required spellCheck={false} value={path} onChange={(event) => setPath(event.target.value)} />
        </Field>
        <div className="buttons">
          {native && (
            <Button icon={FolderOpen} onClick={async () => setPath((await native.pickPaths({ folder }))[0] ?? path)}>
              Browse
            </Button>
          )}
          <Button onClick={onClose}>Not now</Button>
          <Submit>{action}</Submit>
        </div>
      </Form>
    </Dialog>
  );
}

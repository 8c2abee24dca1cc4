// Which machine the page is looking at, and the way to another.
import { Laptop, Server } from "lucide-react";
import type { ReactNode } from "react";
import { machine } from "@/api/client";
import { reopenStream } from "@/api/stream";
import { Button, Dialog, Field, Form, Submit } from "@/components";
import { platform } from "@/platform";
import { runCommandById } from "./commands";

/** Nothing that the page holds of one machine may be shown as another's. */
const startAfresh = () => location.replace("/");

export function SignInForm({ children, onDone }: { children?: ReactNode; onDone?: () => void }) {
  async function signIn(form: FormData) {
    await platform.signIn(String(form.get("link")).trim());
    if (platform.shell) return startAfresh();
    reopenStream();
  }
  return (
    <Form label="Sign in" onSubmit={signIn} onDone={onDone}>
      <Field
        label="Sign-in link"
        hint={
          <>
            On the runtime's machine, <code>scientific-agent link</code> prints one, and the <code>ssh</code> command
            that opens a tunnel. A link works once.
          </>
        }
      >
        <input name="link" className="mono" autoComplete="off" spellCheck={false} required />
      </Field>
      <div className="buttons">
        {children}
        <Submit>Sign in</Submit>
      </div>
    </Form>
  );
}

export function ThisComputerButton() {
  return (
    <Button icon={Laptop} onClick={() => platform.shell?.chooseThisComputer().then(startAfresh)}>
      Use this computer
    </Button>
  );
}

export function MachineDialog({ onClose }: { onClose: () => void }) {
  const { host, remote } = machine.use();
  return (
    <Dialog title="Machine" onClose={onClose}>
      <div className="stack">
        <p>
          The studies, jobs, files, settings and keys shown here are those of <strong>{host}</strong>
          {platform.native && ", this computer"}.
        </p>
        {platform.shell && (
          <p className="muted">
            To work on another machine, run <code>scientific-agent serve</code> there and open an SSH tunnel to it.
            Studies go on where they are.
          </p>
        )}
        <SignInForm onDone={onClose}>{remote && <ThisComputerButton />}</SignInForm>
      </div>
    </Dialog>
  );
}

export function MachineItem() {
  const { host } = machine.use();
  const label = platform.native ? "This computer" : host;
  return (
    <button type="button" className="nav-item" title={`Machine: ${host}`} onClick={() => runCommandById("machine")}>
      {platform.native ? <Laptop /> : <Server />}
      <span className="nav-label truncate">{label}</span>
    </button>
  );
}

/** Always there for another machine. In a browser it stands in for the sidebar's label, which a narrow page hides. */
export function MachineBar() {
  const { host, remote } = machine.use();
  if (platform.native) return null;
  return (
    <p className="machine-bar row" data-remote={remote}>
      <Server />
      <span className="truncate">
        Working on <strong>{host}</strong>
      </span>
    </p>
  );
}

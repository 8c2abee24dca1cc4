// What the window shows before it first reaches the runtime, and while it has lost it.
import { Play } from "lucide-react";
import { toProblem } from "@/api/problem";
import { link, reopenStream } from "@/api/stream";
import { Button, Failed, Spinner } from "@/components";
import { platform } from "@/platform";
import type { NotReady } from "@/platform/types";
import mark from "../../../icons/icon.svg";
import { runCommandById } from "./commands";
import { SignInForm, ThisComputerButton } from "./Machine";

const needsLink = (error: unknown) => toProblem(error).code === "UNAUTHORIZED" && !platform.native;

export function Gate({ error }: { error?: unknown }) {
  const { log, remote } = (error ?? {}) as NotReady;
  return (
    <main className="gate stack">
      <div className="row">
        <img src={mark} alt="" width={24} height={24} />
        <h1>Scientific Agent</h1>
      </div>
      {!error ? (
        <p className="row muted" role="status">
          <Spinner /> Connecting to the runtime
        </p>
      ) : needsLink(error) ? (
        <p role="status">{toProblem(error).message}</p>
      ) : (
        <Failed error={error} action={<Button onClick={reopenStream}>Try again</Button>} />
      )}
      {(remote || needsLink(error)) && <SignInForm>{remote && <ThisComputerButton />}</SignInForm>}
      {log && <pre className="verbatim muted gate-log">{log}</pre>}
    </main>
  );
}

export function ConnectionBanner() {
  const { error } = link.use();
  if (!error) return null;
  const { remote, stopped } = error as NotReady;
  const { message, hint } = toProblem(error);
  if (stopped || needsLink(error)) {
    return (
      <div className="connection-banner row">
        <p role="status">{message} This is the last known state.</p>
        {stopped ? (
          <Button icon={Play} onClick={() => platform.shell?.chooseThisComputer().then(reopenStream)}>
            Start it
          </Button>
        ) : (
          <Button onClick={() => runCommandById("machine")}>Sign in again</Button>
        )}
      </div>
    );
  }
  return (
    <div className="connection-banner row">
      <Spinner />
      <p role="status">
        The connection to the runtime is lost. This is the last known state. Reconnecting… {remote && hint}
      </p>
      {!platform.native && <Button onClick={() => runCommandById("machine")}>Use a new link</Button>}
    </div>
  );
}

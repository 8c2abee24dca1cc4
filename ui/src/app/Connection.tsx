// What the window shows before it first reaches the runtime, and while it has lost it.
import { toProblem } from "@/api/problem";
import { link, reopenStream } from "@/api/stream";
import { Button, Failed, Field, Form, Spinner, Submit } from "@/components";
import { platform } from "@/platform";
import { rememberToken } from "@/platform/browser";
import mark from "../../../icons/icon.svg";

const needsToken = (error: unknown) => !platform.native && toProblem(error).code === "UNAUTHORIZED";

function TokenForm() {
  async function signIn(form: FormData) {
    rememberToken(String(form.get("token")).trim());
    reopenStream();
  }
  return (
    <Form label="Sign in" onSubmit={signIn}>
      <Field
        label="Token"
        hint={
          <>
            The runtime accepts only its present token, which <code>scientific-agent token</code> prints.
          </>
        }
      >
        <input name="token" type="password" autoComplete="off" required pattern="\s*[!-~]+\s*" />
      </Field>
      <Submit>Sign in</Submit>
    </Form>
  );
}

export function Gate({ error }: { error?: unknown }) {
  const { log } = (error ?? {}) as { log?: string };
  return (
    <main className="gate stack">
      <div className="row">
        <img src={mark} alt="" width={24} height={24} />
        <h1>Scientific Agent</h1>
      </div>
      {!error ? (
        <p className="row muted" role="status">
          <Spinner /> Starting the runtime
        </p>
      ) : needsToken(error) ? (
        <TokenForm />
      ) : (
        <Failed error={error} action={<Button onClick={reopenStream}>Try again</Button>} />
      )}
      {log && <pre className="verbatim muted gate-log">{log}</pre>}
    </main>
  );
}

export function ConnectionBanner() {
  const { error } = link.use();
  if (!error) return null;
  return (
    <div className="connection-banner stack">
      <p className="row" role="status">
        <Spinner /> The connection to the runtime is lost. This is the last known state. Reconnecting…
      </p>
      {needsToken(error) && <TokenForm />}
    </div>
  );
}

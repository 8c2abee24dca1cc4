// The form for a new connector, which is saved only if it answers.
import { useState } from "react";
import { api, machine } from "@/api/client";
import { Button, Dialog, Field, Form, Segments, Submit } from "@/components";

const WAYS = [
  { value: "command", label: "A program" },
  { value: "url", label: "An address" },
] as const;

export function AddConnector({ onAdded, onClose }: { onAdded: () => Promise<unknown>; onClose: () => void }) {
  const [way, setWay] = useState<"command" | "url">("command");

  async function add(fields: FormData) {
    const text = (name: string) => String(fields.get(name) ?? "").trim();
    const lines = (name: string) =>
      text(name)
        .split(/\s*\n\s*/)
        .filter(Boolean);
    const pair = (line: string) => [line.split("=")[0], line.split("=").slice(1).join("=")];
    const place =
      way === "url"
        ? { url: text("url") }
        : {
            command: [text("program"), ...lines("arguments")],
            variables: Object.fromEntries(lines("variables").map(pair)),
          };
    const server = { ...place, key_name: text("key_name") || null };
    await api.POST("/api/v1/connectors", { body: { name: text("name"), server, key: text("key") || null } });
    await onAdded();
  }

  return (
    <Dialog title="Add a connector" onClose={onClose}>
      <Form label="Add a connector" onSubmit={add} onDone={onClose}>
        <Field label="Name">
          <input name="name" required spellCheck={false} />
        </Field>
        <Segments label="Kind" value={way} options={WAYS} onChange={setWay} />
        {way === "url" ? (
          <Field key="url" label="URL" hint="Of a server that speaks streamable HTTP.">
            <input name="url" required spellCheck={false} />
          </Field>
        ) : (
          <>
            <Field
              label="Program"
              hint={`Its full path. It runs on ${machine.get().host} as you, outside the sandbox.`}
            >
              <input name="program" required spellCheck={false} />
            </Field>
            <Field label="Arguments" hint="One on each line.">
              <textarea name="arguments" rows={2} spellCheck={false} />
            </Field>
            <Field label="Variables" hint="NAME=VALUE, one on each line. They are stored in plain text.">
              <textarea name="variables" rows={1} spellCheck={false} />
            </Field>
          </>
        )}
        <Field label="Key" hint="If it needs one. It is kept in the system's keyring.">
          <input name="key" type="password" autoComplete="off" />
        </Field>
        <Field
          label={way === "url" ? "Header for the key" : "Variable for the key"}
          hint={way === "url" && "Left empty, it is sent as a bearer token."}
        >
          <input name="key_name" spellCheck={false} />
        </Field>
        <div className="buttons">
          <Button onClick={onClose}>Cancel</Button>
          <Submit>Connect and add</Submit>
        </div>
      </Form>
    </Dialog>
  );
}

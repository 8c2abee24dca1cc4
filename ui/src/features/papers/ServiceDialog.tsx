// A literature service's address, and the key or the email address that it is sent.
import { api } from "@/api/client";
import type { LiteratureServiceView, LiteratureSettings } from "@/api/schema";
import { Button, Dialog, Field, Form, Submit } from "@/components";

export type Change = (settings: LiteratureSettings) => Partial<LiteratureSettings>;

export interface ServiceProps {
  service: LiteratureServiceView;
  settings: LiteratureSettings;
  change: (change: Change) => Promise<unknown>;
}

const KEY = "/api/v1/literature/openalex-key";

export function ServiceDialog({ service, settings, change, onClose }: ServiceProps & { onClose: () => void }) {
  const { name, title } = service;

  async function save(fields: FormData) {
    const [url, key, email, variable] = ["url", "key", "email", "variable"].map(
      (field) => String(fields.get(field) ?? "").trim() || null,
    );
    await change(({ urls: { [name]: _, ...others } = {} }) => ({
      urls: url ? { ...others, [name]: url } : others,
      ...(name === "crossref" && { email }),
      ...(name === "openalex" && { openalex_key_env: variable }),
    }));
    // After the address, since the key is bound to it.
    if (key) await api.PUT(KEY, { body: { key } });
  }

  return (
    <Dialog title={title} onClose={onClose}>
      <Form label={title} onSubmit={save} onDone={onClose}>
        {name === "openalex" && (
          <>
            <Field
              label="Key"
              hint="A free key from openalex.org allows far more searches in a day. It goes to the keyring."
            >
              <input
                name="key"
                type="password"
                autoComplete="off"
                placeholder={settings.openalex_key_origin ? "Leave empty to keep it" : ""}
              />
            </Field>
            <Field label="Or the variable that holds it" hint="For a computer with no keyring.">
              <input name="variable" spellCheck={false} defaultValue={settings.openalex_key_env ?? ""} />
            </Field>
          </>
        )}
        {name === "crossref" && (
          <Field label="Your email address" hint="Optional. Crossref then allows more requests.">
            <input name="email" type="email" defaultValue={settings.email ?? ""} />
          </Field>
        )}
        <Field label="Address of a mirror" hint="Leave it empty for the service's own.">
          <input name="url" spellCheck={false} defaultValue={settings.urls?.[name]} />
        </Field>
        <div className="buttons">
          {name === "openalex" && settings.openalex_key_origin && (
            <Button onClick={() => api.DELETE(KEY).then(onClose)}>Remove the key</Button>
          )}
          <Button onClick={onClose}>Not now</Button>
          <Submit>Save</Submit>
        </div>
      </Form>
    </Dialog>
  );
}

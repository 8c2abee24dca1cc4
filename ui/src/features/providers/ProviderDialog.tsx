// Adds or edits a provider. Test connection works on what is typed, saved or not.
import { useQuery } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { api, body } from "@/api/client";
import type { Format, Preset, ProviderDraft, ProviderView } from "@/api/schema";
import { Button, Confirm, Dialog, Field, Form, Submit } from "@/components";
import { Advanced } from "./Advanced";
import { CodexState } from "./CodexState";
import { FORMATS, named, originOf, refreshProviders, saveProvider } from "./data";
import { ModelInput } from "./ModelInput";
import { TestResult } from "./TestResult";
import { TestButton, useConnectionTests } from "./testing";

interface ProviderDialogProps {
  saved?: ProviderView;
  start?: Partial<ProviderDraft>;
  taken: string[];
  onClose(): void;
}

const BLANK: ProviderDraft = { name: "", format: "chat_completions", structured: "json_schema" };

export function ProviderDialog({ saved, start, taken, onClose }: ProviderDialogProps) {
  const presets = useQuery({ queryKey: ["presets"], queryFn: () => body(api.GET("/api/v1/provider-setup/presets")) });
  const [preset, setPreset] = useState<Preset>();
  const [draft, setDraft] = useState<ProviderDraft>(saved ?? { ...BLANK, ...start });
  const testing = useConnectionTests(draft);
  const [tested] = testing.tests;
  const [storedKey, setStoredKey] = useState(saved?.key_source === "keyring");
  const [forgetting, setForgetting] = useState(false);
  const buttons = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (tested) buttons.current?.scrollIntoView({ block: "nearest" });
  }, [tested]);

  const change = (changes: Partial<ProviderDraft>) => setDraft((draft) => ({ ...draft, ...changes }));
  const isCodex = draft.format === "codex_cli";
  const isTaken = !saved && taken.includes(draft.name.trim());
  const hasMoved = Boolean(saved?.key_origin) && saved?.key_origin !== originOf(draft.base_url);

  function choose(preset: Preset | undefined) {
    setPreset(preset);
    // A key typed for one service is not carried to the next.
    setDraft(
      preset
        ? { name: preset.id, format: preset.format, base_url: preset.base_url, structured: preset.structured }
        : BLANK,
    );
  }

  function changeFormat(format: Format) {
    const structured = FORMATS[format].modes.find((mode) => mode === draft.structured) ?? "json_schema";
    change({
      format,
      structured,
      ...(format === "codex_cli" && { base_url: null, api_key: null, auth_env: null, headers: {}, tool_mode: null }),
    });
  }

  const toTest = (draft: ProviderDraft) => [{ ...draft, name: draft.name || "new" }];

  async function forgetKey() {
    await api.DELETE("/api/v1/providers/{name}/key", named(draft));
    setStoredKey(false);
    await refreshProviders();
  }

  function keyHint() {
    if (storedKey && hasMoved) return `The stored key is for ${saved?.key_origin}, and is not sent here.`;
    if (storedKey) return "Leave this empty to keep the stored key.";
    return preset?.needs_key
      ? "Kept in the system's keyring."
      : "Kept in the system's keyring. Local servers need none.";
  }

  return (
    <Dialog title={saved ? `Edit ${saved.name}` : "New provider"} variant="wide" onClose={onClose}>
      <Form label="Provider" onSubmit={() => saveProvider({ ...draft, name: draft.name.trim() })} onDone={onClose}>
        {!saved && (
          <div className="fields">
            <Field label="Service">
              <select
                value={preset?.id ?? ""}
                onChange={(event) => choose(presets.data?.items.find(({ id }) => id === event.target.value))}
              >
                <option value="">Another server</option>
                {presets.data?.items.map(({ id, label }) => (
                  <option key={id} value={id}>
                    {label}
                  </option>
                ))}
              </select>
            </Field>
            <Field label="Name" error={isTaken ? "A provider has this name already." : undefined}>
              <input required value={draft.name} onChange={(event) => change({ name: event.target.value })} />
            </Field>
          </div>
        )}
        {isCodex ? (
          <CodexState command={draft.command} />
        ) : (
          <>
            <Field label="Base URL" hint="Up to its version, such as /v1.">
              <input
                required
                spellCheck={false}
                placeholder={preset?.id === "azure" ? "https://RESOURCE.openai.azure.com/openai/v1" : "https://HOST/v1"}
                value={draft.base_url ?? ""}
                onChange={(event) => change({ base_url: event.target.value, rebind_auth_env: false })}
              />
            </Field>
            <div className="fields">
              <Field label="API key" hint={keyHint()}>
                <input
                  type="password"
                  autoComplete="off"
                  value={draft.api_key ?? ""}
                  onChange={(event) => change({ api_key: event.target.value, auth_env: null })}
                />
              </Field>
              <Field label="Or a variable" hint="The name of one that holds the key.">
                <input
                  spellCheck={false}
                  value={draft.auth_env ?? ""}
                  onChange={(event) => change({ auth_env: event.target.value, api_key: null })}
                />
              </Field>
            </div>
            {hasMoved && draft.auth_env && draft.auth_env === saved?.auth_env && (
              <label className="row">
                <input
                  type="checkbox"
                  checked={draft.rebind_auth_env ?? false}
                  onChange={(event) => change({ rebind_auth_env: event.target.checked })}
                />
                Send the key in {draft.auth_env} to this new address
              </label>
            )}
          </>
        )}
        <div className="fields">
          <Field label="Model">
            <ModelInput
              required={!isCodex}
              placeholder={isCodex ? "Codex's default" : undefined}
              provider={draft}
              value={draft.model ?? ""}
              onChange={(model) => change({ model })}
            />
          </Field>
          <Field label="Format">
            <select value={draft.format} onChange={(event) => changeFormat(event.target.value as Format)}>
              {Object.entries(FORMATS).map(([format, { label }]) => (
                <option key={format} value={format}>
                  {label}
                </option>
              ))}
            </select>
          </Field>
        </div>
        <Advanced draft={draft} saved={saved} onChange={change} />
        {tested && (
          <TestResult
            test={tested}
            onAccept={(suggestion) => {
              const corrected = { ...draft, ...suggestion };
              setDraft(corrected);
              testing.start(toTest(corrected), corrected);
            }}
          />
        )}
        <div className="row provider-buttons" ref={buttons}>
          <TestButton testing={testing} drafts={toTest(draft)}>
            Test connection
          </TestButton>
          {storedKey && (
            <Button variant="quiet" onClick={() => setForgetting(true)}>
              Forget key
            </Button>
          )}
          <span className="grow" />
          <Button onClick={onClose}>Cancel</Button>
          <Submit disabledBecause={isTaken && "Choose another name."}>Save</Submit>
        </div>
      </Form>
      {forgetting && (
        <Confirm
          title="Forget the stored key?"
          action="Forget it"
          danger
          onConfirm={forgetKey}
          onClose={() => setForgetting(false)}
        >
          It is deleted from the keyring at once, whether or not you save. {draft.name} then needs a key again.
        </Confirm>
      )}
    </Dialog>
  );
}

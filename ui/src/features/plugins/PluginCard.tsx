// One installed plugin: how it stands, what it declares, and the controls that enable, trust and remove it.
import { ShieldCheck, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, queries } from "@/api/client";
import type { Plugin, PluginCapability, PluginStatus } from "@/api/schema";
import { Badge, Button, Card, Confirm, Dialog, Facts, Form, Notice, Submit, Toggle, type Tone } from "@/components";
import { inWords, plural } from "@/lib/format";

const TONES: Record<PluginStatus, Tone> = { installed: "neutral", enabled: "good", disabled: "neutral", broken: "bad" };

export const refreshPlugins = () => queries.invalidateQueries({ queryKey: ["plugins"] });

const evaluatorsOf = (plugin: Plugin) => plugin.capabilities.filter((capability) => capability.trusted_evaluator);
const named = ({ name }: Plugin) => ({ params: { path: { name } } });

export function PluginCard({ plugin }: { plugin: Plugin }) {
  const [dialog, setDialog] = useState<"enable" | "remove">();
  const close = () => setDialog(undefined);
  const enabled = plugin.status === "enabled";
  return (
    <article aria-label={plugin.name}>
      <Card>
        <div className="row wrap">
          <h3>{plugin.name}</h3>
          <span className="muted">{plugin.version}</span>
          <Badge tone={TONES[plugin.status]}>{inWords(plugin.status)}</Badge>
          {plugin.trusted && (
            <Badge tone="accent" icon={ShieldCheck}>
              Trusted
            </Badge>
          )}
          <span className="push" />
          {enabled && !plugin.trusted && evaluatorsOf(plugin).length > 0 && (
            <Button onClick={() => setDialog("enable")}>Trust…</Button>
          )}
          {(enabled || plugin.in_use) && (
            <Button onClick={() => api.POST("/api/v1/plugins/{name}/disable", named(plugin)).then(refreshPlugins)}>
              Disable
            </Button>
          )}
          {!enabled && <Button onClick={() => setDialog("enable")}>Enable…</Button>}
          <Button variant="quiet" icon={Trash2} label="Remove" onClick={() => setDialog("remove")} />
        </div>
        <p className="muted">{plugin.description}</p>
        {plugin.solver && <Unreviewed />}
        {plugin.load_error && <Notice tone="bad" title={`It could not be loaded. ${plugin.load_error}`} />}
        {plugin.in_use && (
          <Notice tone="neutral" title={`Version ${plugin.in_use.version} stays in use until this one is enabled.`}>
            <p>
              It is enabled{plugin.in_use.trusted && " and trusted"}, with the SHA-256{" "}
              <code title={plugin.in_use.sha256}>{plugin.in_use.sha256.slice(0, 12)}</code>.
            </p>
          </Notice>
        )}
        <Facts
          inline
          facts={{
            "SHA-256": <code title={plugin.sha256}>{plugin.sha256.slice(0, 12)}</code>,
            "Missing dependencies": plugin.missing_dependencies.join(", "),
            Uses: plugin.uses?.join(", "),
            Kept: plugin.earlier_versions.length > 0 && plural(plugin.earlier_versions.length, "earlier version"),
          }}
        />
        {plugin.capabilities.map((capability) => (
          <Declaration key={capability.id} capability={capability} />
        ))}
      </Card>
      {dialog === "enable" && <Enable plugin={plugin} onClose={close} />}
      {dialog === "remove" && (
        <Confirm
          danger
          title={`Remove ${plugin.name}?`}
          action="Remove every version"
          onClose={close}
          onConfirm={() => api.DELETE("/api/v1/plugins/{name}", named(plugin)).then(refreshPlugins)}
        >
          Studies that used it keep their own copies.
        </Confirm>
      )}
    </article>
  );
}

function Unreviewed() {
  return (
    <Notice tone="warn" title="Nobody has checked the safety of this solver's binary">
      <p>
        Its review status is <code>permissive_deferred</code>. It runs only in the sandbox.
      </p>
    </Notice>
  );
}

function Declaration({ capability }: { capability: PluginCapability }) {
  const json = (value: object = {}) => Object.keys(value).length > 0 && <code>{JSON.stringify(value, null, 1)}</code>;
  const files = Object.entries(capability.artifact_inputs ?? {}).map(([role, input]) => (
    <p key={role}>
      <code>{role}</code> {input.description} {input.sealed && "(sealed)"} {input.optional && "(optional)"}
    </p>
  ));
  return (
    <details className="declaration">
      <summary>
        <code>{capability.id}</code> {capability.trusted_evaluator && <Badge tone="accent">Evaluator</Badge>}{" "}
        <span className="muted">{capability.description}</span>
      </summary>
      <Facts
        facts={{
          Inputs: json(capability.inputs),
          "Artifact inputs": files.length > 0 && files,
          Metrics: capability.metric_outputs?.join(", "),
          Example: json({ ...capability.example.inputs, ...capability.example.artifact_inputs }),
        }}
      />
    </details>
  );
}

function Enable({ plugin, onClose }: { plugin: Plugin; onClose: () => void }) {
  const [trust, setTrust] = useState(false);
  const evaluators = evaluatorsOf(plugin).map(({ id }) => id);
  const missing = plugin.missing_dependencies.join(", ");
  // A failure changes the plugin's status too.
  const enable = () =>
    api.POST("/api/v1/plugins/{name}/enable", { ...named(plugin), body: { trust } }).finally(refreshPlugins);
  return (
    <Dialog title={`Enable ${plugin.name}`} onClose={onClose}>
      <Form label={`Enable ${plugin.name}`} onSubmit={enable} onDone={onClose}>
        <p className="muted">
          {missing && `This downloads ${missing}. `}Studies can then call this version, in the sandbox.
        </p>
        {plugin.solver && <Unreviewed />}
        {evaluators.length > 0 && (
          <Toggle
            label="Trust its evaluators"
            hint={`What ${evaluators.join(" and ")} reports then counts as verified, and decides verdicts.`}
            checked={trust}
            onChange={setTrust}
          />
        )}
        <div className="buttons">
          <Button onClick={onClose}>Not now</Button>
          <Submit>Enable</Submit>
        </div>
      </Form>
    </Dialog>
  );
}

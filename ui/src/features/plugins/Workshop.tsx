// The workshop: find or make a plugin's folder, check it on every save, try it, and install it.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Check, CircleStop, Download, FolderOpen, FolderPlus, Minus, RefreshCw, X } from "lucide-react";
import { useState } from "react";
import { api, body, machine, queries } from "@/api/client";
import type { Layer, PluginCheck } from "@/api/schema";
import {
  Badge,
  Button,
  Card,
  Failed,
  Field,
  Form,
  Loaded,
  Section,
  Segments,
  Submit,
  Toggle,
  toast,
} from "@/components";
import { inWords } from "@/lib/format";
import { useDraft, useUrlQuery } from "@/lib/hooks";
import { platform } from "@/platform";
import { refreshPlugins } from "./PluginCard";
import { TrialForm } from "./Trial";

const LAYERS: Layer[] = ["manifest", "dependencies", "import", "class", "examples"];
const LOOK_FOR_SAVES_MS = 700;

export function Workshop() {
  const [url, setUrl] = useUrlQuery();
  const [typed, setTyped] = useDraft("workshop");
  const root = url.get("folder") ?? "";
  const found = useQuery({
    queryKey: ["workshop", "find", root],
    queryFn: () => body(api.GET("/api/v1/workshop/find", { params: { query: { path: root } } })),
    enabled: root !== "",
  });
  const obstacle = !typed.trim() && "Give a folder first.";

  async function open(folder: string) {
    setTyped(folder);
    setUrl({ folder, plugin: null });
    void queries.invalidateQueries({ queryKey: ["workshop"] });
  }
  async function create() {
    await open((await body(api.POST("/api/v1/workshop/new", { body: { path: typed.trim() } }))).path);
  }
  async function browse() {
    const [folder] = (await platform.native?.pickPaths({ folder: true })) ?? [];
    if (folder) await open(folder);
  }

  return (
    <Section title="Workshop" description="Check and try a plugin while you write it. Nothing here needs it installed.">
      <div className="stack">
        <Form label="Workshop folder" onSubmit={() => open(typed.trim())}>
          <Field label="Folder" hint={`A full path on ${machine.get().host}`}>
            <input value={typed} spellCheck={false} onChange={(event) => setTyped(event.target.value)} />
          </Field>
          <div className="row wrap">
            <Submit variant="plain" disabledBecause={obstacle}>
              Find plugins
            </Submit>
            <Button icon={FolderPlus} disabledBecause={obstacle} onClick={create}>
              New plugin here
            </Button>
            {platform.native && (
              <Button icon={FolderOpen} onClick={browse}>
                Browse…
              </Button>
            )}
          </div>
        </Form>
        {root && (
          <Loaded query={found}>
            {({ items }) => {
              const path = (items.find((item) => item.path === url.get("plugin")) ?? items[0])?.path;
              if (!path) return <p className="muted">There is no plugin.yaml there, or up to three levels below.</p>;
              const options = items.map((item) => ({ value: item.path, label: item.manifest?.name ?? item.path }));
              return (
                <>
                  {items.length > 1 && (
                    <Segments label="Plugin" value={path} options={options} onChange={(plugin) => setUrl({ plugin })} />
                  )}
                  <Bench key={path} path={path} />
                </>
              );
            }}
          </Loaded>
        )}
      </div>
    </Section>
  );
}

function Bench({ path }: { path: string }) {
  const [watching, setWatching] = useState(true);
  const saved = useQuery({
    queryKey: ["workshop", "fingerprint", path],
    queryFn: () => body(api.GET("/api/v1/workshop/fingerprint", { params: { query: { path } } })),
    refetchInterval: watching && LOOK_FOR_SAVES_MS,
    refetchOnWindowFocus: watching,
  });
  const check = useQuery({
    queryKey: ["workshop", "check", path, saved.data?.fingerprint],
    queryFn: ({ signal }) => body(api.POST("/api/v1/workshop/check", { body: { path }, signal })),
    enabled: !saved.isPending,
    placeholderData: keepPreviousData,
    staleTime: Number.POSITIVE_INFINITY,
  });
  async function install() {
    const plugin = await body(api.POST("/api/v1/plugins", { body: { path } }));
    await refreshPlugins();
    toast(`Installed ${plugin.name} ${plugin.version}`);
  }
  const wasStopped = !saved.isPending && !check.isFetching && (check.isPending || check.isPlaceholderData);
  const manifest = check.data?.manifest;
  return (
    <Card>
      <div className="row">
        <code className="grow truncate" title={path}>
          {path}
        </code>
        {check.isFetching && (
          <Button
            variant="quiet"
            icon={CircleStop}
            label="Stop the check"
            onClick={() => queries.cancelQueries({ queryKey: ["workshop", "check"] })}
          />
        )}
        <Button icon={RefreshCw} busy={check.isFetching} onClick={() => check.refetch()}>
          Check
        </Button>
        <Button icon={Download} disabledBecause={!manifest && "Its manifest must pass first."} onClick={install}>
          Install
        </Button>
      </div>
      <Toggle label="Check again on every save" checked={watching} onChange={setWatching} />
      {wasStopped ? (
        <p className="muted">The check was stopped.</p>
      ) : (
        <Loaded query={check}>{(result) => <Layers check={result} />}</Loaded>
      )}
      {manifest && <TrialForm path={path} fingerprint={saved.data?.fingerprint} capabilities={manifest.capabilities} />}
    </Card>
  );
}

function Layers({ check }: { check: PluginCheck }) {
  const failed = check.layer ? LAYERS.indexOf(check.layer) : LAYERS.length;
  return (
    <>
      <div className="row wrap" role="status" aria-label="Check">
        {LAYERS.map((layer, index) => (
          <Badge
            key={layer}
            tone={index < failed ? "good" : index === failed ? "bad" : "neutral"}
            icon={index < failed ? Check : index === failed ? X : Minus}
          >
            {inWords(layer)}
          </Badge>
        ))}
        <span className="muted">{check.layer ? `Failed at ${check.layer}` : "Passed"}</span>
      </div>
      {check.failure && <Failed error={check.failure} />}
      {check.output && <pre className="plugin-text">{check.output}</pre>}
    </>
  );
}

// The Plugins page: what is installed, and the workshop.
import { useQuery } from "@tanstack/react-query";
import { Puzzle, Upload } from "lucide-react";
import { useRef } from "react";
import { api, body } from "@/api/client";
import { Button, Empty, Loaded, Page, reportProblem, Section, toast } from "@/components";
import { PluginCard, refreshPlugins } from "./PluginCard";
import { Workshop } from "./Workshop";
import "./plugins.css";

async function installZip(file: File) {
  const plugin = await body(
    api.POST("/api/v1/plugin-uploads", {
      body: file.name,
      bodySerializer: () => file,
      headers: { "Content-Type": "application/octet-stream" },
    }),
  );
  await refreshPlugins();
  toast(`Installed ${plugin.name} ${plugin.version}`);
}

export default function Plugins() {
  const picker = useRef<HTMLInputElement>(null);
  const query = useQuery({ queryKey: ["plugins"], queryFn: () => body(api.GET("/api/v1/plugins")) });
  const install = (
    <Button icon={Upload} onClick={() => picker.current?.click()}>
      Install a ZIP
    </Button>
  );
  return (
    <Page title="Plugins">
      <div className="scroll">
        <div className="column stack loose plugins">
          <Section
            title="Installed"
            description="Plugins run in the sandbox. A study keeps the versions that it began with."
            actions={install}
          >
            <input
              ref={picker}
              type="file"
              accept=".zip"
              aria-label="A plugin's ZIP file"
              hidden
              onChange={({ currentTarget }) => {
                const file = currentTarget.files?.[0];
                if (file) installZip(file).catch(reportProblem);
                currentTarget.value = "";
              }}
            />
            <Loaded query={query}>
              {({ items }) =>
                items.length === 0 ? (
                  <Empty icon={Puzzle} title="No plugins yet">
                    Install a ZIP, or open a folder in the workshop below.
                  </Empty>
                ) : (
                  <div className="stack">
                    {items.map((plugin) => (
                      <PluginCard key={plugin.name} plugin={plugin} />
                    ))}
                  </div>
                )
              }
            </Loaded>
          </Section>
          <Workshop />
        </div>
      </div>
    </Page>
  );
}

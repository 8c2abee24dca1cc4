// Writing a backup, and restoring from one.
import { useState } from "react";
import { api, body, queries } from "@/api/client";
import type { BackupContents } from "@/api/schema";
import { Button, Notice, Section } from "@/components";
import { formatBytes, plural } from "@/lib/format";
import { PathDialog } from "./PathDialog";
import { pluginsInWords, RestoreDialog } from "./RestoreDialog";

export function Backups() {
  const [asking, setAsking] = useState<"backup" | "restore" | "choice">();
  const [outcome, setOutcome] = useState<{ ok: boolean; title: string; text: string }>();
  const [opened, setOpened] = useState<{ path: string; contents: BackupContents }>();
  const close = () => setAsking(undefined);

  async function backUp(folder: string) {
    const name = `scientific-agent-${new Date().toISOString().slice(0, 19).replaceAll(":", "")}.zip`;
    const path = `${folder.replace(/[/\\]$/, "")}/${name}`;
    const { ok, runs, bytes, damaged } = await body(api.POST("/api/v1/backup", { body: { path } }));
    const leftOut = ok ? "" : ` It leaves out ${plural(damaged.length, "damaged file")}, which Repair names.`;
    setOutcome({ ok, title: `Backed up ${plural(runs, "run")}`, text: `${path}, ${formatBytes(bytes)}.${leftOut}` });
  }

  async function restore(path: string, run?: string) {
    const restored = await body(api.POST("/api/v1/restore", { body: { path, run } }));
    const {
      ok,
      runs,
      conversations,
      kept,
      files,
      plugins,
      enabled_plugins: enabled,
      recipes,
      settings,
      damaged,
    } = restored;
    const text = [
      `${plural(files, "file")} added or repaired. ${plural(kept.length, "run")} already here.`,
      plugins > 0 ? ` ${plural(plugins, "plugin")} added.` : "",
      enabled.length > 0 ? ` Studies can use ${pluginsInWords(enabled)} at once.` : "",
      recipes > 0 ? ` ${plural(recipes, "recipe")} added.` : "",
      settings.length > 0 ? ` Settings added: ${settings.join(", ")}.` : "",
      ok ? "" : ` ${plural(damaged.length, "file")} still damaged or missing, which Repair names.`,
    ].join("");
    const more = conversations.length > 0 ? ` and ${plural(conversations.length, "conversation")}` : "";
    setOutcome({ ok, title: `Restored ${plural(runs.length, "run")}${more}`, text });
    void queries.invalidateQueries();
  }

  return (
    <Section
      title="Backup"
      description="One ZIP file with every study and its files, the plugins, the recipes and the settings. It holds no keys."
      actions={
        <>
          <Button onClick={() => setAsking("restore")}>Restore</Button>
          <Button onClick={() => setAsking("backup")}>Back up</Button>
        </>
      }
    >
      {outcome && (
        <Notice tone={outcome.ok ? "good" : "warn"} role="status" title={outcome.title}>
          <p className="verbatim">{outcome.text}</p>
        </Notice>
      )}
      {asking === "backup" && (
        <PathDialog
          title="Back up"
          about="Studies go on while it is written. It holds your data, so keep it somewhere private."
          label="Folder"
          action="Write the backup"
          folder
          onSubmit={backUp}
          onClose={close}
        />
      )}
      {asking === "restore" && (
        <PathDialog
          title="Restore"
          about="You choose what to restore once you have seen what it holds."
          label="Backup file"
          action="Look inside"
          folder={false}
          onSubmit={async (path) =>
            setOpened({ path, contents: await body(api.POST("/api/v1/backup/contents", { body: { path } })) })
          }
          onDone={() => setAsking("choice")}
          onClose={close}
        />
      )}
      {opened && asking === "choice" && (
        <RestoreDialog contents={opened.contents} onRestore={(run) => restore(opened.path, run)} onClose={close} />
      )}
    </Section>
  );
}

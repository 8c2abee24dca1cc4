// Settings → Storage and Diagnostics, on a run that comes from a backup.
import { mkdir, readdir, readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { button, expect, expectAccessible, test } from "./fixtures";

const BACKUP = resolve(import.meta.dirname, "../../tests/data/format-1.zip");

test("storage is restored, checked, backed up, purged and moved", async ({ page, runtime }) => {
  const folder = test.info().outputPath("storage");
  await mkdir(folder, { recursive: true });
  await page.goto("/settings/storage");
  await button(page, "Restore").click();
  await page.getByLabel("Backup file").fill(join(folder, "missing.zip"));
  await button(page, "Look inside").click();
  await expect(page.getByRole("alert")).toContainText("there is no such file");
  await page.getByLabel("Backup file").fill(BACKUP);
  await button(page, "Look inside").click();
  await expect(page.getByRole("list", { name: "Studies in the backup" })).toContainText("Predict y");
  await button(page, "Restore it").click();
  await expect(page.getByText("Restored 1 run")).toBeVisible();
  await button(page, "Check").click();
  await expect(page.getByText("Nothing needs repair")).toBeVisible();

  await button(page, "Back up").click();
  await page.getByLabel("Folder", { exact: true }).fill(folder);
  await button(page, "Write the backup").click();
  await expect(page.getByText("Backed up 1 run")).toBeVisible();
  expect(await readdir(folder)).toEqual([expect.stringMatching(/\.zip$/)]);

  await button(page, "Move").click();
  await page.getByLabel("New folder").fill(join(folder, "moved"));
  await button(page, "Move it there").click();
  await expect(page.getByText(join(folder, "moved"), { exact: true })).toBeVisible();

  const { items } = await runtime.call<{ items: { run_id: string }[] }>("GET", "/runs");
  await runtime.call("POST", `/runs/${items[0]?.run_id}/archive`);
  await page.reload();
  await expect(page.getByRole("link", { name: "Predict y" })).toBeVisible();
  await expectAccessible(page);
  await button(page, "Purge").click();
  await expect(page.getByRole("dialog")).toContainText(/\d+ events and \d+ files/);
  await button(page, "Purge for good").click();
  await expect(page.getByText("The run is purged")).toBeVisible();
  await expect(page.getByText("No run is archived")).toBeVisible();
  expect(await readdir(join(folder, "moved/artifacts"))).toEqual([]);
  await page.goto(`/runs/${items[0]?.run_id}`);
  await page.getByRole("link", { name: "Restore from a backup" }).click();
  await expect(button(page, "Restore")).toBeVisible();
});

test("diagnostics run the checks, group failures and are exported", async ({ page, runtime }) => {
  await runtime.call("POST", "/restore", { path: BACKUP });
  await page.goto("/settings/diagnostics");
  await button(page, "Run the checks").click();
  const checks = page.getByRole("list", { name: "Checks" }).getByRole("listitem");
  await expect(checks.filter({ hasText: "Sandbox" })).toContainText("Passed");
  await expect(checks.filter({ hasText: "No model is connected" })).toContainText(
    /Add one under Settings → Providers\.(?! In a terminal)/,
  );
  await expect(page.getByRole("region", { name: "Incidents" })).toContainText("NONZERO_EXIT");
  await button(page, "Debug").click();
  await expect(button(page, "Debug")).toHaveAttribute("aria-pressed", "true");
  await expectAccessible(page);

  const download = page.waitForEvent("download");
  await button(page, "Export").click();
  const report = JSON.parse(await readFile(await (await download).path(), "utf8"));
  expect(report.settings).toContainEqual({ key: "logging.level", value: "debug", source: "settings.json" });
});

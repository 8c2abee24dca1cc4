// What the pages do when a reply is late or refused, or when the user is quicker than the runtime.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { button, expect, hold, refuse, status, test } from "./fixtures";
import { waveFormulaSearch, waveStep } from "./wave";

const BACKUP = resolve(import.meta.dirname, "../../tests/data/format-1.zip");

test("a dialog that is closed while it submits reports its failure, and closes no other", async ({ page, runtime }) => {
  await page.goto("/settings/storage");
  async function lookInside(path: string) {
    await button(page, "Restore").click();
    await page.getByLabel("Backup file").fill(path);
    await button(page, "Look inside").click();
  }
  const refuseLate = await hold(page, /\/backup\/contents$/);
  await lookInside(join(runtime.folder, "missing.zip"));
  await button(page, "Not now").click();
  refuseLate();
  await expect(page.getByRole("alert")).toContainText("there is no such file");
  await button(page, "Dismiss").click();

  const release = await hold(page, /\/restore$/);
  await lookInside(BACKUP);
  await button(page, "Restore everything").click();
  await button(page, "Not now").click();
  await button(page, "Back up").click();
  release();
  await expect(page.getByText("Restored 1 run")).toBeVisible();
  await expect(page.getByRole("link", { name: "Predict y" })).toBeVisible();
  await page.getByLabel("Folder", { exact: true }).fill(runtime.folder);
  await button(page, "Write the backup").click();
  await expect(page.getByText("Backed up 1 run")).toBeVisible();
});

test("restoring and purging wait for no read of something else", async ({ page, runtime }) => {
  await page.goto("/settings/storage");
  await expect(page.getByRole("main")).toContainText(runtime.folder);
  await hold(page, /\/storage\/location$/);
  await button(page, "Restore").click();
  await page.getByLabel("Backup file").fill(BACKUP);
  await button(page, "Look inside").click();
  await button(page, "Restore everything").click();
  await expect(page.getByRole("dialog")).toBeHidden();

  const { items } = await runtime.call<{ items: { run_id: string }[] }>("GET", "/runs");
  await runtime.call("POST", `/runs/${items[0]?.run_id}/archive`);
  await button(page, "Purge").click();
  await button(page, "Purge for good").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  await expect(page.getByText("No run is archived")).toBeVisible();
});

test("a letter is no shortcut while a dialog is open", async ({ page, provider, runtime }) => {
  await runtime.addProvider(provider);
  await page.goto("/settings/providers");
  await button(page, "Edit lab").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("button", { name: "List models" }).click();
  await expect(dialog.getByLabel("Listed models")).toBeVisible();
  await page.keyboard.press("s");
  expect(await page.evaluate(() => location.pathname)).toBe("/settings/providers");
});

test("budget is added once although its reply is lost and the resume is refused", async ({
  page,
  provider,
  runtime,
}) => {
  await runtime.addProvider(provider);
  const id = await runtime.run(...waveFormulaSearch("Predict", { budget: { model_calls: 0 } }));
  await page.goto(`/runs/${id}`);
  await expect(status(page)).toHaveText("Budget exhausted");
  await refuse(page, /\/resume$/);
  await button(page, "Add budget").click();
  await expect(page.getByRole("dialog")).toContainText("The next step needs 1 more under Model calls");
  await page.getByLabel("Model calls").fill("3");
  await page.route(/\/budget/, (request) => request.fetch().then(() => request.abort()), { times: 1 });
  await button(page, "Add and resume").click();
  await expect(page.getByRole("dialog")).toContainText("RUNTIME_UNAVAILABLE");
  await button(page, "Add and resume").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  await expect(page.getByText("It is busy.")).toBeVisible();
  expect((await runtime.state(id)).budget.model_calls?.limit).toBe(3);
});

test("a live run: its time left, its artifacts, its own jobs and its output", async ({ page, runtime }) => {
  const script = `import time\nprint(("x" * 63 + "\\n") * 1024 * 10, end="", flush=True)\ntime.sleep(600)`;
  const id = await runtime.run(...waveStep("Wait", script, { budget: { wall_seconds: 3600 } }));
  const main = page.getByRole("main");

  await test.step("each quick click goes a page back", async () => {
    await page.goto(`/runs/${id}/jobs/job-1`);
    await expect(main).toContainText("640 KiB of 640 KiB");
    const release = await hold(page, /\/output\?.*offset/);
    await button(page, "Earlier output").click({ clickCount: 3 });
    release();
    await expect(main).toContainText("448 KiB of 640 KiB");
  });

  await test.step("the evaluator's job cannot be stopped", async () => {
    await page.route(/\/jobs\?/, async (route) => {
      const { items } = await runtime.call<{ items: object[] }>("GET", `/runs/${id}/jobs`);
      await route.fulfill({
        json: {
          items: items.map((job) => ({ ...job, task: "task-1", vital: true, stops_with_all: false })),
          has_more: false,
        },
      });
    });
    await expect(button(page, "Stop")).toHaveAccessibleDescription(/runtime's own jobs/);
    await expect(button(page, "Stop all")).toHaveAccessibleDescription(/runtime's own jobs/);
    await page.unrouteAll({ behavior: "wait" });
  });

  await test.step("the time since the last event is spent", async () => {
    await page.clock.setFixedTime(Date.now() + 7200_000);
    await page.goto(`/runs/${id}`);
    await button(page, "Add to the budget").click();
    await expect(page.getByLabel("Minutes")).toHaveAccessibleDescription("0 s left");
  });

  await test.step("new artifacts do not take the place of the one on show", async () => {
    await page.goto(`/runs/${id}/artifacts`);
    const current = page.getByRole("list", { name: "Artifacts" }).locator("[aria-current=true]");
    const shown = String(await current.getAttribute("href"));
    await runtime.call("POST", `/runs/${id}/stop-jobs`, {});
    await expect(page.getByRole("list", { name: "Artifacts" })).toContainText("report.md");
    await expect(current).toHaveAttribute("href", shown);
  });
});

test("each quick click goes a month back", async ({ page }) => {
  await page.goto("/settings/usage");
  const name = new Intl.DateTimeFormat("en-GB", { month: "long", year: "numeric", timeZone: "UTC" });
  const now = await page.getByRole("heading", { name: /\d{4}$/ }).innerText();
  const earlier = new Date(`1 ${now} UTC`);
  earlier.setUTCMonth(earlier.getUTCMonth() - 3);
  const release = await hold(page, /\/usage\?month/);
  await button(page, "Previous month").click({ clickCount: 3 });
  release();
  await expect(page.getByRole("heading", { name: name.format(earlier) })).toBeVisible();
});

test("a test of the settings goes when they change", async ({ page }) => {
  await page.goto("/settings/execution");
  await button(page, "Test the sandbox").click();
  await expect(page.getByText("It works.")).toBeVisible();
  await page.getByLabel("Python environment").fill("/another");
  await expect(page.getByText("It works.")).toBeHidden();
});

test("a typed path of Codex CLI is run only on Refresh", async ({ page, runtime }) => {
  const [first, second, log] = ["first", "second", "log"].map((name) => join(runtime.folder, "bin", name));
  await mkdir(join(runtime.folder, "bin"));
  for (const path of [first, second]) await writeFile(`${path}`, `#!/bin/sh\necho $0 >> ${log}\n`, { mode: 0o755 });
  await runtime.call("PUT", "/providers/codex", { name: "codex", format: "codex_cli", command: first });
  await page.goto("/settings/providers");
  await button(page, "Edit codex").click();
  const dialog = page.getByRole("dialog");
  await expect(dialog).toContainText(`${first}`);
  await dialog.getByText("Mode, limits and price").click();
  await dialog.getByLabel("Path of Codex CLI").fill(`${second}`);
  await expect(dialog).toContainText("The path has changed");
  expect(await readFile(`${log}`, "utf8")).not.toContain(second);
  await dialog.getByRole("button", { name: "Refresh" }).click();
  await expect(dialog).toContainText(`${second}`);
});

test("a failed search and a shortened list say so", async ({ page, runtime }) => {
  await refuse(page, /\/search\?/);
  await button(page, "Use earlier studies").click();
  await page.getByLabel("Search all studies").fill("zeppelin");
  await expect(page.getByRole("alert")).toContainText("It is busy.");
  await button(page, "Done").click();
  await page.keyboard.press("ControlOrMeta+k");
  await page.getByRole("combobox", { name: "Command or study" }).fill("zeppelin");
  await expect(page.getByRole("alert")).toContainText("It is busy.");
  await expect(page.getByText("No command or study matches")).toBeHidden();

  await runtime.call("POST", "/restore", { path: BACKUP });
  const incidents = await runtime.call<object>("GET", "/incidents");
  await page.route(/\/incidents$/, (route) => route.fulfill({ json: { ...incidents, has_more: true } }));
  await page.goto("/settings/diagnostics");
  await expect(page.getByRole("region", { name: "Incidents" })).toContainText("lists them all");
});

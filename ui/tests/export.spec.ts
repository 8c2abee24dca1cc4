// A study is exported, opened as a crate, read and run again.
import { readFile, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, expectAccessible, test } from "./fixtures";
import { WAVE_CSV, waveScript, waveStep } from "./wave";

test("an exported study is opened, read and reproduced", async ({ page, runtime }) => {
  runtime.command("executor", "set", "--variable", "LAB=north");
  const script = waveScript(5, `import os\nos.environ["LAB"]  # From ${homedir()}/notes`);
  const id = await runtime.run(...waveStep("Predict the <b>height</b>", script));
  await page.goto(`/runs/${id}`);
  await page.getByRole("button", { name: "Export" }).click({ timeout: 60_000 });
  await expect(page.getByRole("dialog").getByRole("listitem")).toHaveText([/step\.py$/, "notebook.ipynb"]);
  await expectAccessible(page);
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: "Save the crate" }).click();
  const buffer = await readFile(await (await download).path());

  await page.goto("/studies");
  await page.getByRole("link", { name: "Open a crate" }).click();
  const choose = (buffer: Buffer) =>
    page.getByLabel("Crate", { exact: true }).setInputFiles({ name: "wave.zip", mimeType: "application/zip", buffer });
  await choose(buffer);
  await expect(page.getByRole("heading", { name: "Predict the <b>height</b>" })).toBeVisible();
  await page.getByRole("button", { name: "Run it again" }).click();
  await expect(page.getByRole("alert")).toContainText("Use my own software");
  await expect(page.getByRole("table", { name: "Comparison" })).toContainText("Missing");
  await page.getByRole("switch", { name: "Use my own software" }).click();
  await expect(page.getByText("Not reproduced")).toBeHidden();
  await page.getByRole("button", { name: "Run it again" }).click();
  await page.getByRole("button", { name: "Report" }).click();
  const figure = page.getByRole("article").getByRole("img").first();
  await expect.poll(() => figure.evaluate((image: HTMLImageElement) => image.naturalWidth)).toBeGreaterThan(0);
  await page.getByRole("button", { name: "Contract and code" }).click();
  await expect(page.getByText("wrote the predictor")).toBeVisible();
  await page.getByRole("button", { name: "Verdict" }).click();
  await expect(page.getByRole("table", { name: "Comparison" })).toContainText("Matches", { timeout: 60_000 });
  await expectAccessible(page);

  const bare = join(runtime.folder, "bare.zip");
  runtime.command("export", id, "--out", bare, "--no-inputs");
  await choose(await readFile(bare));
  await writeFile(join(runtime.folder, "mine.csv"), WAVE_CSV);
  await page.getByLabel("Your copy of wave.csv").fill(join(runtime.folder, "mine.csv"));
  await page.getByRole("switch", { name: "Use my own software" }).click();
  await page.getByRole("button", { name: "Run it again" }).click();
  await expect(page.getByRole("table", { name: "Comparison" })).toContainText("Matches");

  const at = buffer.indexOf("report.md") + 60;
  buffer.writeUInt8(buffer.readUInt8(at) ^ 1, at);
  await choose(buffer);
  await expect(page.getByText("report.md is damaged.")).toBeVisible();
});

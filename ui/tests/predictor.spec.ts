// Using a finished study's predictor.
import { readFile } from "node:fs/promises";
import { button, expect, expectAccessible, openPane, test } from "./fixtures";
import { waveScript, waveStep } from "./wave";

test("new rows are predicted, and the predictor is saved", async ({ page, runtime }) => {
  const more = { acceptance: undefined, optimise: "rmse", deliverables: ["REPORT", "PREDICTOR"] };
  const id = await runtime.run(...waveStep("Predict the wave", waveScript(5), more));
  await runtime.waitFor(id, "SUCCESS");
  await page.goto(`/runs/${id}`);
  await expect(page.getByRole("heading", { name: "The best predictor found is tested" })).toBeVisible();
  const section = page.getByRole("region", { name: "Use the predictor" });
  const attach = (name: string, text: string) =>
    section.getByLabel("Attach files").setInputFiles({ name, mimeType: "text/csv", buffer: Buffer.from(text) });
  async function saved(label: string) {
    const download = page.waitForEvent("download");
    await button(page, label).click();
    return [(await download).suggestedFilename(), await readFile(await (await download).path(), "latin1")];
  }

  await attach("new.csv", "Phase,offset\n0,0.25\n0,40\n");
  await expect(section.getByRole("status").filter({ hasText: "Predicted 2 rows" })).toContainText("outside: 1");
  await expect(section.getByRole("row", { name: /^0.25 .* False 0 0.25$/ })).toBeVisible();
  await expectAccessible(page);
  expect(await saved("Save the predictions")).toEqual([
    "new.predictions.csv",
    expect.stringMatching(/^Phase,offset,prediction,low,high,outside\n0,0.25,0.25,/),
  ]);
  await attach("wrong.csv", "phase,other\n0,1\n1,2\n");
  await expect(section.getByRole("alert")).toContainText('no column "offset"');

  const archive = ["predictor.zip", expect.stringContaining("predictor/predict_table.py")];
  expect(await saved("Save the predictor")).toEqual(archive);
  await openPane(page, "Report");
  await expect(section).toBeHidden();
  expect(await saved("Save the predictor")).toEqual(archive);
});

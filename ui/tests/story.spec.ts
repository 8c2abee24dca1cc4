// A study from first launch to its report, as a scientist would do it.
import { readFile } from "node:fs/promises";
import {
  ask,
  backToTheConversation,
  openControlRoom,
  question,
  said,
  say,
  study,
  turn,
  WAVE_FILE,
  WAVE_PREDICTION,
} from "./conversing";
import { button, expect, expectAccessible, openPane, status, test } from "./fixtures";
import { waveScript } from "./wave";

test("first launch leads to a verified result with no model", async ({ page }) => {
  expect(page.url()).not.toContain("token");
  await expect(button(page, "Send")).toHaveAccessibleDescription(/Connect a model first/);
  await expect(page.getByRole("link", { name: "Connect a model" })).toHaveAttribute("href", "/settings/providers");
  await expectAccessible(page);
  await button(page, "Try the example").dblclick();
  await expect(status(page)).toContainText("Success", { timeout: 200_000 });
  await expect(page.getByRole("list", { name: "Criteria" })).toContainText("Verified");
  await page.getByRole("link", { name: "Studies" }).click();
  await expect(page.getByRole("table", { name: "Studies" }).getByRole("link")).toHaveCount(1);
});

test("a study with a question, an edit, a steer, a package and more budget", async ({ page, runtime, provider }) => {
  await runtime.addProvider(provider);
  await provider.queue(
    turn(question("Is height the column to predict?")),
    turn(study(WAVE_PREDICTION)),
    { answer: { approach: "A first try", script: "raise ValueError('not yet')" }, held: true },
    { answer: { approach: "The formula", script: waveScript(5, "# packages: toolz\nimport toolz") } },
  );
  await ask(page, "Predict the wave", WAVE_FILE);

  await test.step("the question is answered", async () => {
    const asked = said(page).getByRole("region", { name: "Awaiting input" });
    await expect(asked).toContainText("Is height the column to predict?");
    await expectAccessible(page);
    await asked.getByLabel("Your answer").fill("Yes, the height");
    await button(page, "Send answer").click();
  });

  await test.step("the contract is read, edited and saved", async () => {
    const contract = page.getByRole("region", { name: "Contract" });
    await expect(contract).toContainText("r2 at least 0.9. The model's choice");
    await expectAccessible(page);
    await button(page, "Edit contract").click();
    await page.getByLabel("Threshold 1").fill("7");
    await button(page, "Save changes").click();
    await expect(page.getByRole("alert")).toContainText("INVALID_CONTRACT");
    await expect(page.getByLabel("Threshold 1")).toHaveAttribute("aria-invalid", "true");
    await expectAccessible(page);
    await page.getByLabel("Threshold 1").fill("0.95");
    await page.getByLabel("Model calls").fill("1");
    await page.getByLabel("Describe a column").selectOption({ label: "height" });
    await page.getByLabel("Role of height").selectOption("measure");
    await page.getByLabel("Units of height").fill("m");
    await page.getByLabel("Missing codes of height").fill("-99; -98");
    await expectAccessible(page);
    await button(page, "Save changes").click();
    await expect(contract).toContainText('"height" is a measured or set quantity; is in m; -99 or -98 means no value.');
    await expect(contract).toContainText("at least 0.95");
    await button(page, "Edit contract").click();
    await button(page, "YAML").click();
    const yaml = page.getByRole("textbox", { name: "YAML" });
    await yaml.fill((await yaml.inputValue()).replace("jobs: 40", "jobs: 17"));
    await button(page, "Save changes").click();
    await expect(contract).toContainText("17 jobs");
    const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Save as YAML").click()]);
    expect(await readFile(await download.path(), "utf8")).toMatch(/value: 0.95[\s\S]*model_calls: 1\n/);
    await button(page, "Approve and run").click();
  });

  await test.step("guidance is given while the model writes", async () => {
    await expect(page.getByRole("region", { name: "Study" })).toContainText("Validation");
    await expectAccessible(page);
    await openControlRoom(page);
    await openPane(page, "Model calls");
    await expect(page.getByRole("main")).toContainText('{"approach": "A first');
    await button(page, "Steer").click();
    await page.getByLabel("Guidance").fill("Think of a sine");
    await page.keyboard.press("Control+Enter");
    await expect(page.getByRole("dialog")).toBeHidden();
    await provider.release();
  });

  await test.step("the budget runs out and is increased", async () => {
    await openPane(page, "State");
    await expect(status(page)).toHaveText("Budget exhausted");
    await expect(button(page, "Resume")).toHaveAccessibleDescription("Add to the budget first.");
    await expect(page.getByRole("region", { name: "Recent failures" })).toContainText("NONZERO_EXIT");
    await expectAccessible(page);
    await button(page, "Add budget").click();
    await page.getByLabel("Model calls").fill("1");
    await button(page, "Add and resume").click();
  });

  await test.step("the package is approved in the timeline", async () => {
    await openPane(page, "Timeline");
    await expect(page.getByRole("list", { name: "Events" }).getByRole("region")).toContainText("toolz");
    await button(page, "Approve packages").click();
    await expect(status(page)).toHaveText("Success", { timeout: 200_000 });
    expect((await provider.requests())[3]?.text).toContain("Think of a sine");
  });

  await test.step("the conversation has waited for it, and answers", async () => {
    await backToTheConversation(page);
    await expect(status(page)).toHaveText("Answered");
    await expect(page.getByRole("region", { name: "Study" })).toContainText("The criteria are met");
    await openControlRoom(page);
  });

  await test.step("a follow-up starts from the result", async () => {
    await button(page, "Follow up").click();
    await expect(page.getByRole("form", { name: "Composer" })).toContainText("Follows up Predict the wave");
    await say(page, "Do better");
    await expect(said(page)).toContainText("wave.csv");
  });
});

test("a conversation is purged from its own page", async ({ page, runtime, provider }) => {
  await runtime.addProvider(provider);
  await ask(page, "Predict the wave", WAVE_FILE);
  await expect(status(page)).toHaveText("Answered");
  const address = page.url();
  await button(page, "Purge").click();
  await button(page, "Purge for good").click();
  await expect(page.getByText("The conversation is purged")).toBeVisible();
  await expect(page.getByRole("heading", { name: "New conversation" })).toBeVisible();
  await page.goto(address);
  await expect(page.getByText("This study is not here")).toBeVisible();
});

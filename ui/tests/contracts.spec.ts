// A contract is approved as it was seen, and no edit of it is lost.
import type { Page } from "@playwright/test";
import { ask, said, say, study, turn, WAVE_FILE, WAVE_PREDICTION } from "./conversing";
import { button, expect, expectAccessible, status, test } from "./fixtures";

const card = (page: Page) => page.getByRole("region", { name: "Contract" });
const options = (page: Page, label: string) => page.getByLabel(label, { exact: true }).locator("option");

test.beforeEach(async ({ page, runtime, provider }) => {
  await runtime.addProvider(provider);
  const grounds = [{ field: "acceptance", quote: "R² of 0.9" }];
  await provider.queue(turn(study({ ...WAVE_PREDICTION, budget: { jobs: 9 } }, { grounds })));
  await ask(page, "Predict the height, with an R² of 0.9", WAVE_FILE);
});

test("the card says what each limit rests on, and a message turns it down", async ({ page }) => {
  await expect(card(page).getByRole("list", { name: "Restrictions and limits" }).getByRole("listitem")).toHaveText([
    /at least 0\.9\. You wrote: R² of 0\.9/,
    /jobs is 9\. The model's choice/,
  ]);
  await card(page).getByText("Every field").click();
  await expect(card(page).getByText("evaluate.regression")).toBeVisible();
  await say(page, "No, leave it");
  await expect(status(page)).toHaveText("Answered");
  await expect(said(page)).toContainText("Not approved");
  await expect(button(page, "Approve and run")).toHaveCount(0);
});

test("the editor offers only what it can save", async ({ page }) => {
  await button(page, "Edit contract").click();
  await expect(options(page, "Metric 1")).toContainText(["R²", "RMSE"]);
  await expect(options(page, "Metric 1").filter({ hasText: "ROC AUC" })).toHaveCount(0);
  await page.getByLabel("Metric 1").selectOption("RMSE");
  await expect(options(page, "Comparison 1")).toHaveText(["at most", "below"]);
  for (const box of await page.getByRole("group", { name: "Deliverables" }).getByRole("checkbox").all())
    await box.check();
  await page.getByLabel("Split", { exact: true }).selectOption("By time");
  await page.getByLabel("Split by the column").selectOption("phase");
  await button(page, "Save changes").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  await expect(card(page)).toContainText(/Edited by you.*at most 0\.9/s);
});

test("neither Esc nor a second tab loses an edit, and a stale card approves nothing", async ({
  page,
  context,
  runtime,
}) => {
  await button(page, "Edit contract").click();
  await page.getByLabel("Threshold 1").fill("0.7");
  for (let presses = 0; presses < 3; presses++) await page.keyboard.press("Escape");
  await expect(page.getByRole("alert")).toContainText("Your changes are not saved");

  const other = await context.newPage();
  await other.goto(`${page.url()}${await runtime.signInFragment()}`);
  await button(other, "Edit contract").click();
  await other.getByLabel("Threshold 1").fill("0.8");
  await button(other, "Save changes").click();
  await expect(card(other)).toContainText("at least 0.8");

  await expect(page.getByRole("dialog")).toContainText("changed in another window");
  await button(page, "Save changes").click();
  await expect(page.getByRole("dialog")).toContainText("DRAFT_CHANGED");
  await expect(page.getByLabel("Threshold 1")).toHaveValue("0.7");
  await expectAccessible(page);

  // The other tab hears nothing more.
  await other.route(/\/(entries|state)/, () => {});
  await button(page, "Keep my version").click();
  await button(page, "Save changes").click();
  await expect(card(page)).toContainText("at least 0.7");
  await button(other, "Approve and run").click();
  await expect(other.getByRole("alert")).toContainText("DRAFT_CHANGED");
  expect(runtime.command("runs").items).toEqual([]);
});

// Nothing that was asked is lost: on the first page, on a plan's page, or in the lists.
import { resolve } from "node:path";
import type { Page } from "@playwright/test";
import type { PlanState } from "@/api/schema";
import { button, expect, expectAccessible, status, test } from "./fixtures";
import { WAVE_PLAN, waveStep } from "./wave";

const PENGUINS = resolve(import.meta.dirname, "../../examples/penguins/penguins.csv");

const request = (page: Page) => page.getByRole("textbox", { name: "Request" });
const publish = (page: Page) => page.getByRole("checkbox", { name: "Allow reusable plugin publishing" });
const open = (page: Page, name: string) =>
  page.getByRole("navigation", { name: "Main" }).getByRole("link", { name }).first().click();

test("every choice outlives the first page and a plan that fails", async ({ page, runtime, provider }) => {
  async function expectAllChoices() {
    await expect(request(page)).toHaveValue("Do better");
    await expect(page.getByRole("form", { name: "New study" })).toContainText(/Follows up Predict y.*Learns from/);
    await expect(publish(page)).toBeChecked();
  }
  await runtime.waitFor(await runtime.run(...waveStep("Predict y", "1 / 0")), "FAILED");
  await runtime.addProvider(provider);
  await provider.queue({ status: 401 }, { status: 401 });
  await page.reload();
  await open(page, "Predict y");
  await button(page, "Follow up").click();
  await request(page).fill("Do better");
  await publish(page).check();
  await button(page, "Use earlier studies").click();
  await page.getByRole("checkbox", { name: "Predict y" }).check();
  await button(page, "Done").click();
  await open(page, "Plugins");
  await open(page, "New study");
  await expectAllChoices();

  await button(page, "Plan study").click();
  await expect(status(page)).toHaveText("Planning failed");
  const failed = page.url();
  await button(page, "Try again").click();
  await expect(page).not.toHaveURL(failed);
  await expect(status(page)).toHaveText("Planning failed");
  await open(page, "New study");
  await expect(publish(page)).not.toBeChecked();
  await request(page).fill("Something else");

  await page.goBack();
  await button(page, "Edit request").click();
  await expectAccessible(page);
  await button(page, "Not now").click();
  await open(page, "New study");
  await expect(request(page)).toHaveValue("Something else");
  await page.goBack();
  await button(page, "Edit request").click();
  await button(page, "Replace it").click();
  await expectAllChoices();
});

test("a failed plan is listed, and so is a waiting one behind fifty others", async ({ page, runtime, provider }) => {
  const { id } = await runtime.call<{ id: string }>("POST", "/attachments/from-path", { path: PENGUINS });
  async function plan(request: string, reached: string) {
    const { plan_id } = await runtime.call<PlanState>("POST", "/plans", { request, attachments: [id] });
    const state = () => runtime.call<PlanState>("GET", `/plans/${plan_id}/state`);
    await expect.poll(async () => (await state()).status, { intervals: [20] }).toBe(reached);
  }
  await page.goto("about:blank");
  await runtime.addProvider(provider);
  await provider.queue({ answer: { ...WAVE_PLAN, target: "body_mass_g" } });
  await plan("The oldest", "AWAITING_INPUT");
  await runtime.call("DELETE", "/providers/lab");
  for (let number = 1; number <= 50; number++) await plan(`Request ${number}`, "FAILED");

  await page.goto("/studies");
  const rows = page.getByRole("table", { name: "Studies" }).locator("tbody tr");
  await expect(rows).toHaveCount(51);
  await expect(rows).toContainText([/The oldest/, /Request 50Planning failed/]);
  const recent = page.getByRole("navigation", { name: "Main" }).locator("a[href^='/plans/']");
  await expect(recent).toHaveCount(13);
  await expect(recent).toContainText(["The oldest", "Request 50"]);
});

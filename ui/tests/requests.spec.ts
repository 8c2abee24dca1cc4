// Nothing that was asked or attached is lost: on the first page, in a conversation, or in the lists.
import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { Page } from "@playwright/test";
import type { PlanState } from "@/api/schema";
import {
  ask,
  attachments,
  call,
  csv,
  message,
  openControlRoom,
  opening,
  question,
  said,
  say,
  turn,
  WAVE_FILE,
} from "./conversing";
import { button, expect, hold, status, test } from "./fixtures";
import { waveStep } from "./wave";

const RELEASED = resolve(import.meta.dirname, "../../tests/data/release-0.1.0.tar.xz");

const publish = (page: Page) => page.getByRole("checkbox", { name: "Allow reusable plugin publishing" });
const open = (page: Page, name: string) =>
  page.getByRole("navigation", { name: "Main" }).getByRole("link", { name }).first().click();

test("every choice outlives the first page, and a second tab shares them", async ({
  page,
  context,
  runtime,
  provider,
}) => {
  async function expectAllChoices() {
    await expect(message(page)).toHaveValue("Do better");
    await expect(page.getByRole("form", { name: "Composer" })).toContainText(/Follows up Predict y.*Learns from/);
    await expect(publish(page)).toBeChecked();
  }
  const id = await runtime.run(...waveStep("Predict y", "1 / 0"));
  await runtime.waitFor(id, "FAILED");
  await runtime.addProvider(provider);
  await page.reload();
  await open(page, "Predict y");
  await button(page, "Follow up").click();
  await message(page).fill("Do better");
  await publish(page).check();
  await button(page, "Use earlier studies").click();
  await page.getByRole("checkbox", { name: "Predict y" }).check();
  await button(page, "Done").click();
  await open(page, "Plugins");
  await open(page, "New conversation");
  await expectAllChoices();

  const other = await context.newPage();
  await other.goto(`/${await runtime.signInFragment()}`);
  await other.getByRole("switch", { name: "Approve contracts by itself" }).check();
  await message(other).fill("Do much better");
  await expect(message(page)).toHaveValue("Do much better");
  await button(page, "Send").click();
  await expect(status(page)).toHaveText("Answered");
  const { items } = await runtime.call<{ items: PlanState[] }>("GET", "/plans");
  expect(items).toMatchObject([{ allow_publishing: true, approves_itself: true, follows: id, context: [id] }]);
  await expect(message(other)).toHaveValue("");
  await expect(publish(other)).not.toBeChecked();
});

test("Try again keeps the user's answers, and only a provider's failure points to the providers", async ({
  page,
  runtime,
  provider,
}) => {
  await runtime.addProvider(provider);
  const useless = Array.from({ length: 12 }, () => call("no_such_tool", {}));
  await provider.queue(turn(question("Which column?")), { status: 401 }, turn(...useless));
  await ask(page, "Predict the wave", WAVE_FILE);
  await page.getByLabel("Your answer").fill("The height");
  await button(page, "Send answer").click();
  await expect(page.getByRole("alert")).toContainText("AUTONOMOUS_PLANNER_UNAVAILABLE");
  await expect(page.getByRole("link", { name: "Check the providers" })).toBeVisible();
  await button(page, "Try again").click();
  await expect(page.getByRole("alert")).toContainText("AUTONOMOUS_PLAN_STUCK");
  await expect(page.getByRole("link", { name: "Check the providers" })).toHaveCount(0);
  await expect(said(page)).toContainText(/wave\.csv.*Which column\?.*The height/);
  expect((await provider.requests())[2]?.text).toContain("The height");
});

test("a cut upload is named, and holds the message back", async ({ page, runtime, provider }) => {
  await runtime.addProvider(provider);
  await page.reload();
  await message(page).fill("Predict the wave");
  await page.route(/\/upload/, (request) => request.abort(), { times: 1 });
  await page.getByLabel("Attach files").setInputFiles(WAVE_FILE);
  await expect(page.getByRole("alert")).toContainText("wave.csv was not attached");
  await expect(button(page, "Send")).toHaveAccessibleDescription(/wave\.csv was not attached/);

  await hold(page, /\/upload/);
  await button(page, "Try again").click();
  await expect(button(page, "Cancel wave.csv")).toBeVisible();
  await page.reload();
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await expect(page.getByRole("alert")).toContainText("wave.csv was not attached. The upload was cut off.");
  await expect(button(page, "Send")).toBeDisabled();
  await say(page, "Predict the wave", WAVE_FILE);
  await expect(said(page)).toContainText("wave.csv");
});

test("two files of one name stay apart, and a draft's files are its own", async ({ page, runtime, provider }) => {
  await runtime.addProvider(provider);
  await provider.queue(turn(question("Shall I go on?")));
  await page.reload();
  const [short, long] = [csv("data.csv", "a,b\n1,2\n3,4\n"), csv("data.csv", "c,d\n5,6\n7,8\n9,0\n")];
  await page.getByLabel("Attach files").setInputFiles([short, long]);
  await expect(attachments(page).getByRole("listitem", { name: "data.csv" })).toHaveText([
    /2 rows/,
    /3 rows.*same name/,
  ]);
  await say(page, "Compare them");
  const { items } = await runtime.call<{ items: PlanState[] }>("GET", "/plans");
  const names = items[0]?.attachments.map(({ name }) => name) ?? [];
  expect(new Set(names).size).toBe(2);

  await open(page, "New conversation");
  await page.getByLabel("Attach files").setInputFiles(long);
  await expect(button(page, "Remove data.csv")).toHaveCount(1);
  await page.goBack();
  await expect(said(page)).toContainText(names.join(""));
  await expect(attachments(page).getByRole("listitem")).toHaveCount(0);
  await page.goForward();
  await button(page, "Remove data.csv").click();
  await expect(attachments(page).getByRole("listitem")).toHaveCount(0);

  await page.goBack();
  await provider.queue(turn(...names.map((name) => opening(name, "all"))));
  await button(page, "Continue with reasonable defaults").click();
  await expect(said(page)).toContainText(/Opened data2 rows.*Opened data.+3 rows/);
});

test("a failed conversation is listed, and so is a waiting one behind fifty others", async ({
  page,
  runtime,
  provider,
}) => {
  async function plan(request: string, reached: string) {
    const { plan_id } = await runtime.call<PlanState>("POST", "/plans", { request });
    const state = () => runtime.call<PlanState>("GET", `/plans/${plan_id}/state`);
    await expect.poll(async () => (await state()).status, { intervals: [20] }).toBe(reached);
  }
  await page.goto("about:blank");
  await runtime.addProvider(provider);
  await provider.queue(turn(question("Which one?")));
  await plan("The oldest", "AWAITING_INPUT");
  await runtime.call("DELETE", "/providers/lab");
  for (let number = 1; number <= 50; number++) await plan(`Request ${number}`, "FAILED");

  await page.goto("/studies");
  const rows = page.getByRole("table", { name: "Studies" }).locator("tbody tr");
  await expect(rows).toHaveCount(51);
  await expect(rows).toContainText([/The oldest/, /Request 50Failed/]);
  const recent = page.getByRole("navigation", { name: "Main" }).locator("a[href^='/plans/']");
  await expect(recent).toHaveCount(13);
  await expect(recent).toContainText(["The oldest", "Request 50"]);
  await rows.filter({ hasText: "Request 50" }).getByRole("button", { name: "Archive" }).click();
  await expect(recent).toContainText(["The oldest", "Request 49"]);
  await button(page, "Archived").click();
  await expect(rows).toHaveText([/Request 50/]);
});

test("the plans of version 0.1.0 open as conversations", async ({ page, runtime }) => {
  execFileSync("tar", ["xf", RELEASED, "backup.zip", "printed.json"], { cwd: runtime.folder });
  await runtime.call("POST", "/restore", { path: join(runtime.folder, "backup.zip") });
  const { ids } = JSON.parse(await readFile(join(runtime.folder, "printed.json"), "utf8"));
  await page.goto(`/plans/${ids["waiting draft"]}`);
  await button(page, "Edit contract").click();
  await expect(page.getByLabel("Threshold 1")).not.toHaveValue("");
  await page.goto(`/plans/${ids["open question"]}`);
  await expect(said(page).getByLabel("Your answer")).toBeVisible();
  await page.goto(`/plans/${ids["failed plan"]}`);
  await expect(button(page, "Try again")).toBeVisible();
  await page.goto(`/plans/${ids["approved plan"]}`);
  await expect(status(page)).toHaveText("Approved");
  await openControlRoom(page);
  await expect(page).toHaveURL(`/runs/${ids["planned run"]}`);
});

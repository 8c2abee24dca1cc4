// Connectors and MCP clients in the window.
import { join, resolve } from "node:path";
import type { PlanState } from "@/api/schema";
import { ask, call, said, turn } from "./conversing";
import { button, expect, expectAccessible, status, test } from "./fixtures";

const CONNECTOR = resolve(import.meta.dirname, "../../tests/lab_connector.py");

test("a connector is added in Settings, and its call is shown before it is made", async ({
  page,
  runtime,
  provider,
}) => {
  await runtime.addProvider(provider);
  await page.goto("/settings/mcp");
  await button(page, "Add connector").click();
  await page.getByLabel("Name", { exact: true }).fill("lab");
  await page.getByLabel("Program", { exact: true }).fill("python");
  await page.getByLabel("Arguments").fill(`${CONNECTOR}\n${join(runtime.folder, "calls")}`);
  await expectAccessible(page);
  await button(page, "Connect and add").click();
  const unasked = page.getByRole("switch", { name: "Call plates without asking" });
  await expect(unasked).not.toBeChecked();
  await expectAccessible(page);

  await provider.queue(
    turn(
      call("use_connector", { connector: "lab", tool: "plates", arguments: { batch: "<b>A</b>" }, save_as: "a.csv" }),
    ),
  );
  await ask(page, "Fetch the plates.");
  await expect(page.getByRole("region", { name: "Awaiting input" })).toContainText('"batch": "<b>A</b>"');
  await expectAccessible(page);
  await button(page, "Always allow this tool").click();
  await expect(status(page)).toHaveText("Answered");
  await said(page).locator("summary", { hasText: "The connector lab plates" }).click();
  await expect(said(page)).toContainText("attached as a.csv");

  await page.goto("/settings/mcp");
  await expect(unasked).toBeChecked();
  await button(page, "Remove lab").click();
  await button(page, "Remove").click();
  await expect(page.getByText("None added")).toBeVisible();
});

test("Settings has the lines for a client, whose work shows as a conversation", async ({ page, runtime }) => {
  await page.goto("/settings/mcp");
  await page.getByLabel("Folder that it may read").fill("/data/my trial");
  await page.getByLabel("Approval").selectOption("--ask");
  await expect(page.getByText(/--data-dir \S+ mcp --folder '\/data\/my trial' --ask$/)).toBeVisible();

  const { plan_id } = await runtime.call<PlanState>("POST", "/plans", { request: "Add up.", client: "assistant" });
  await runtime.call("POST", `/plans/${plan_id}/tools`, { tool: "run_code", arguments: { code: "20 + 22" } });
  await page.goto(`/plans/${plan_id}`);
  await expect(page.getByText("The MCP client assistant calls the tools here.")).toBeVisible();
  await expect(status(page)).toHaveText("Waiting for its client");
  await said(page).locator("summary", { hasText: "Code" }).click();
  await expect(said(page)).toContainText("42");
  await expectAccessible(page);
});

// Settings → Providers, Network and Usage.
import { execFileSync } from "node:child_process";
import { join, resolve } from "node:path";
import type { PlanState } from "@/api/schema";
import { button, expect, expectAccessible, test } from "./fixtures";

const PENGUINS = resolve(import.meta.dirname, "../../examples/penguins/penguins.csv");

test("a provider is found, tested before it is saved, and given the mode that works", async ({
  page,
  provider,
  runtime,
}) => {
  await page.goto("/settings/providers");
  await page.getByLabel("Port").fill(new URL(provider.url).port);
  await button(page, "Look for local servers").click();
  await button(page, "Use").click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByLabel("Model", { exact: true })).toHaveValue("scripted");

  await provider.queue({ answer: "It is <b>Paris</b>." });
  await button(page, "Test connection").click();
  await expect(dialog.getByRole("alert")).toContainText("ignores the schema");
  await expect(dialog.getByRole("list", { name: "Stages" }).getByRole("listitem")).toHaveCount(8);
  await expectAccessible(page);
  await button(page, "Use Tool call on Chat Completions").click();
  await expect(dialog.getByText("The connection works.")).toBeVisible();
  expect(await runtime.call("GET", "/providers")).toMatchObject({ items: [] });

  // This runtime has no keyring, so the key is refused and what was typed stays.
  await dialog.getByLabel("API key").fill("sk-typed-into-the-form");
  await expect(dialog.getByText("The connection works.")).toBeHidden();
  await button(page, "Save").click();
  await expect(dialog.getByRole("alert")).toContainText("KEYRING_UNAVAILABLE");
  await dialog.getByLabel("API key").clear();
  await button(page, "Save").click();
  await expect(page.getByRole("listitem", { name: "local" })).toContainText("No key");
  expect(await runtime.call("GET", "/providers/local")).toMatchObject({ structured: "tool_call" });

  // Nor can it hold a key, so the page is told that it has one.
  const { items } = await runtime.call<{ items: object[] }>("GET", "/providers");
  const json = { items: items.map((it) => ({ ...it, key_source: "keyring" })) };
  await page.route(/v1\/providers$/, (route) => route.fulfill({ json }));
  const forgotten: string[] = [];
  await page.route(/\/key$/, (route) => route.fulfill({ json: forgotten.push(route.request().method()) }));
  await page.reload();
  await button(page, "Edit local").click();
  await button(page, "Forget key").click();
  await page.keyboard.press("Escape");
  await button(page, "Forget key").click();
  expect(forgotten).toEqual([]);
  await button(page, "Forget it").click();
  await expect(button(page, "Forget key")).toBeHidden();
  await expect(page.getByRole("dialog", { name: "Forget the stored key?" })).toBeHidden();
  await expect(dialog).toHaveAccessibleName("Edit local");
  expect(forgotten).toEqual(["DELETE"]);
});

test("a model that calls no tool is offered JSON actions", async ({ page, provider, runtime }) => {
  await runtime.addProvider(provider);
  await page.goto("/settings/providers");
  await button(page, "Edit lab").click();
  const dialog = page.getByRole("dialog");
  await provider.queue({ turn: { text: "I have no scales." } });
  await dialog.getByRole("button", { name: "Test connection" }).click();
  await expect(dialog.getByText("The connection works, but the model calls no tools.")).toBeVisible();
  await button(page, "Use JSON actions").click();
  await expect(dialog.getByText("The connection works.")).toBeVisible();

  await page.getByText("Mode, limits and price").click();
  await expect(dialog.getByLabel("Tools", { exact: true })).toHaveValue("json_action");
  await dialog.getByLabel("Pictures", { exact: true }).selectOption("Never send");
  await dialog.getByLabel("Context in tokens").fill("8192");
  await expectAccessible(page);
  await button(page, "Save").click();
  await expect(dialog).toBeHidden();
  const saved = { tool_mode: "json_action", vision: false, context_tokens: 8192 };
  expect(await runtime.call("GET", "/providers/lab")).toMatchObject(saved);
});

test("a test of a hung server shows where it waits, and can be stopped", async ({ page, provider, runtime }) => {
  await runtime.addProvider(provider);
  await provider.queue({ answer: "{}", silent: true });
  await page.goto("/settings/providers");
  await expect(page.getByRole("listitem", { name: "lab" })).toContainText("Free");
  await button(page, "Test connection").click();
  await expect(page.getByRole("list", { name: "Stages" })).toContainText("Waiting for the model's answer");
  await expectAccessible(page);
  await button(page, "Stop test").click();
  await expect(page.getByRole("list", { name: "Stages" })).toBeHidden();

  await button(page, "Edit lab").click();
  await page.getByText("Mode, limits and price").click();
  await page.getByLabel("Reasoning effort").selectOption("high");
  await page.getByLabel("Extra headers").fill("anthropic-workspace-id: wrkspc_1");
  await page.getByLabel("Cost", { exact: true }).selectOption("Paid for each token");
  await button(page, "Save").click();
  await expect(page.getByRole("listitem", { name: "lab" })).toContainText("Assumed price");
  expect(await runtime.call("GET", "/providers/lab")).toMatchObject({
    reasoning_effort: "high",
    headers: { "anthropic-workspace-id": "wrkspc_1" },
  });
});

test("a route gets a fallback, which outlives the first choice", async ({ page, provider, runtime }) => {
  await runtime.addProvider(provider);
  await runtime.call("PUT", "/providers/spare", {
    name: "spare",
    format: "responses",
    base_url: provider.url,
    model: "m",
  });
  await page.goto("/settings/providers");
  const route = page.getByRole("form", { name: "Coding" });
  await route.getByRole("button", { name: "Add fallback" }).click();
  const fallback = route.getByRole("group", { name: "Fallback 1" });
  await fallback.getByLabel("Provider").selectOption("spare");
  await fallback.getByRole("button", { name: "List models" }).click();
  await fallback.getByLabel("Listed models").selectOption("scripted");
  await provider.queue({ status: 402 });
  await route.getByRole("button", { name: "Test route" }).click();
  await expect(route.getByRole("group", { name: "First choice" })).toContainText("PROVIDER_QUOTA");
  await expect(fallback).toContainText("The connection works.");
  await expectAccessible(page);
  await button(page, "Save route").click();
  await expect(button(page, "Save route")).toBeHidden();
  expect(await runtime.call("GET", "/routes")).toMatchObject({
    coding: { provider: "lab", fallbacks: [{ provider: "spare", model: "scripted" }] },
  });

  await button(page, "Remove lab").click();
  await button(page, "Remove").click();
  await expect(route.getByLabel("Provider")).toHaveCount(1);
  await expect(route.getByLabel("Provider")).toHaveValue("spare");
  await expect(route).not.toContainText("PROVIDER_QUOTA");
});

test("Network explains a route and imports a certificate", async ({ page, runtime }) => {
  await page.goto("/settings/network");
  await page.getByRole("textbox", { name: "URL" }).fill("http://localhost/v1");
  await button(page, "Show route").click();
  await expect(page.getByText("never goes through a proxy")).toBeVisible();

  const make = "req -x509 -newkey ed25519 -nodes -keyout key.pem -subj /CN=campus -outform DER -out campus.cer";
  execFileSync("openssl", make.split(" "), { cwd: runtime.folder, stdio: "ignore" });
  await page.locator("input[type=file]").setInputFiles(join(runtime.folder, "campus.cer"));
  await expect(page.getByRole("listitem").filter({ hasText: "CN=campus" })).toContainText("valid until");
  await expectAccessible(page);
  await button(page, "Remove campus.cer").click();
  await expect(page.getByText("None imported")).toBeVisible();
  await page.locator("input[type=file]").setInputFiles(join(runtime.folder, "key.pem"));
  await expect(page.getByRole("alert")).toContainText("holds no readable certificate");
});

test("Usage tells a free call from a paid one, and sets a cap", async ({ page, provider, runtime }) => {
  async function plan(request: string) {
    const table = await runtime.call<{ id: string }>("POST", "/attachments/from-path", { path: PENGUINS });
    const { plan_id } = await runtime.call<PlanState>("POST", "/plans", { request, attachments: [table.id] });
    const state = () => runtime.call<PlanState>("GET", `/plans/${plan_id}/state`);
    await expect.poll(async () => (await state()).status).not.toMatch(/QUEUED|RUNNING/);
  }
  await runtime.addProvider(provider);
  await plan("Before there was a price");
  await page.goto("/settings/providers");
  await button(page, "Edit lab").click();
  await page.getByText("Mode, limits and price").click();
  await page.getByLabel("Input price", { exact: true }).fill("100");
  await page.getByLabel("Output price").fill("50");
  await button(page, "Save").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  await plan("With a price");

  await page.goto("/settings/usage");
  await expect(page.getByRole("row", { name: "Before there was a price" })).toContainText("free");
  await expect(page.getByRole("row", { name: "With a price" })).toContainText("$0.01");
  await expect(page.getByRole("row", { name: "scripted at lab" })).toContainText("$0.01");
  await page.getByLabel("Cap in US dollars").fill("0.05");
  await button(page, "Set cap").click();
  await expect(page.getByText("$0.01 of $0.05 this month")).toBeVisible();
  await expectAccessible(page);
  await button(page, "Previous month").click();
  await expect(page.getByText("No model calls in this month")).toBeVisible();
});

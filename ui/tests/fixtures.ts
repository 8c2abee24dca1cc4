// What every test starts with: a runtime, a scripted provider, and a page that is signed in and watched for faults.
import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { type Provider, type Runtime, startProvider, startRuntime } from "./runtime";

export { expect };

/** Each test has a runtime of its own, with no provider until it calls `runtime.addProvider(provider)`. */
export const test = base.extend<{ runtime: Runtime; provider: Provider }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  provider: async ({}, use) => {
    const provider = await startProvider();
    await use(provider);
    await provider.stop();
  },
  // biome-ignore lint/correctness/noEmptyPattern: as above.
  runtime: async ({}, use) => {
    const runtime = await startRuntime();
    await use(runtime);
    await runtime.stop();
  },
  baseURL: ({ runtime }, use) => use(runtime.url),
  page: async ({ page, runtime }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) faults.push(message.text());
    });
    await page.goto(`/${await runtime.signInFragment()}`);
    await page.getByRole("navigation", { name: "Main" }).waitFor();
    await use(page);
    expect(faults).toEqual([]);
  },
});

/** No serious or critical finding of axe in either theme. Only contrast depends on the theme. */
export async function expectAccessible(page: Page) {
  await expect(page.locator(".loading")).toHaveCount(0);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    const axe = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ["violations"] });
    const { violations } = await (colorScheme === "dark" ? axe.withRules("color-contrast") : axe).analyze();
    const findings = violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`));
    expect(findings, `in the ${colorScheme} theme at ${page.url()}`).toEqual([]);
  }
}

export const button = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true });
export const status = (page: Page) => page.getByRole("status", { name: "Status" });
export const openPane = (page: Page, name: string) =>
  page.getByRole("navigation", { name: "Panes" }).getByRole("link", { name }).click();

/** Keeps the page's requests to a route waiting, until the function that it gives is called. */
export async function hold(page: Page, route: RegExp) {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  await page.route(route, (request) => released.then(() => request.fallback()));
  return release;
}

/** Has the page's requests to a route refused, as by a busy runtime. */
export const refuse = (page: Page, route: RegExp) =>
  page.route(route, (request) =>
    request.fulfill({ status: 409, json: { error: { code: "BUSY", message: "It is busy.", hint: "Try again." } } }),
  );

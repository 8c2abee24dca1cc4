// The list of studies, the comparison of two, the palette, Settings and signing in.
import { button, expect, expectAccessible, status, test } from "./fixtures";
import { waveScript, waveStep } from "./wave";

test("studies are listed live, searched, compared and archived", async ({ page, runtime }) => {
  await page.goto("/studies");
  await expect(page.getByText("No studies yet")).toBeVisible();
  const lenient = { acceptance: { metric: "r2", op: ">=", value: -5 } };
  await runtime.run(...waveStep("Too flat a wave", waveScript(2)));
  await runtime.run(...waveStep("Too easy a goal", waveScript(5), lenient));
  const rows = page.getByRole("table", { name: "Studies" }).locator("tbody tr");
  await expect(rows).toHaveText([
    /Too easy a goalSuccess, not conclusiveR²0\.9\d+Verified/,
    /Too flat a waveFailedR²0\.\d+Verified/,
  ]);
  await expectAccessible(page);

  await page.keyboard.press("/");
  await page.keyboard.type("FLAT");
  await expect(rows).toHaveText([/Too flat/]);
  await page.getByRole("combobox", { name: "Status" }).selectOption("Success");
  await expect(page.getByText("No study matches")).toBeVisible();
  await page.getByRole("searchbox").clear();
  await expect(rows).toHaveText([/Too easy/]);
  await page.getByRole("combobox", { name: "Status" }).selectOption("Any status");

  await expect(button(page, "Compare")).toHaveAccessibleDescription(/exactly two/);
  await page.getByLabel("Compare Too flat").check();
  await page.getByLabel("Compare Too easy").check();
  await button(page, "Compare").click();
  await expect(page.getByRole("row", { name: /^Status/ }).getByRole("cell")).toHaveText([
    "Failed",
    "Success, not conclusive",
  ]);
  await expect(page.getByRole("insertion")).toContainText(["Too easy a goal", "value: -5"]);
  await expectAccessible(page);

  await page.keyboard.press("s");
  await rows.filter({ hasText: "Too flat" }).getByRole("button", { name: "Archive" }).click();
  await expect(rows).toHaveText([/Too easy/]);
  await button(page, "Archived").click();
  await expect(rows).toHaveText([/Too flat/]);

  await page.keyboard.press("Control+k");
  await page.keyboard.type("easy");
  await expect(page.getByRole("dialog").getByRole("option")).toHaveText([/Too easy a goal/]);
  await expectAccessible(page);
  await page.keyboard.press("Enter");
  await expect(status(page)).toHaveText("Success, not conclusive");
  await expect(page.getByText("A trivial baseline passes too")).toBeVisible();
});

test("a run that ends while the user looks elsewhere is announced", async ({ page, runtime }) => {
  const announced = page.evaluate(
    () =>
      new Promise((resolve) => {
        document.hasFocus = () => false;
        function Notification(title: string, { body }: { body: string }) {
          resolve(`${title}: ${body}`);
        }
        Object.assign(window, { Notification: Object.assign(Notification, { permission: "granted" }) });
      }),
  );
  await runtime.run(...waveStep("A crash", "1 / 0"));
  expect(await announced).toBe("Failed: A crash");
});

test("settings are saved by the runtime", async ({ page, runtime }) => {
  const open = async (name: string) => {
    await page.getByRole("navigation", { name: "Settings" }).getByRole("link", { name }).click();
    await expect(page.getByRole("heading", { name, exact: true })).toBeVisible();
    await expectAccessible(page);
  };
  await page.keyboard.press("Control+,");
  await open("Execution");
  await page.getByLabel("Silence timeout").fill("90");
  await button(page, "Save").click();
  await expect.poll(() => runtime.call("GET", "/settings/execution")).toMatchObject({ silence_timeout_seconds: 90 });
  await open("Sandbox");
  await expect(page.getByRole("main")).toContainText("Jobs run under");
  const unsandboxed = page.getByRole("switch", { name: "Run jobs where there is no sandbox" });
  await unsandboxed.click();
  await expect(page.getByRole("dialog")).toContainText("all your files and keys");
  expect(await runtime.call("GET", "/sandbox")).toMatchObject({ allow_unsandboxed: false });
  await button(page, "Allow it").click();
  await expect(unsandboxed).toBeChecked();
  await unsandboxed.click();
  await expect.poll(() => runtime.call("GET", "/sandbox")).toMatchObject({ allow_unsandboxed: false });
  await open("Privacy");
  await page.getByRole("switch", { name: "Share sample rows" }).click();
  await page.getByRole("switch", { name: "Share job output" }).click();
  const privacy = () => runtime.call("GET", "/settings/privacy");
  await expect.poll(privacy).toEqual({ sample_rows: false, job_output: false, documents: true });
  await expect(page.getByRole("main")).toContainText(/may hold tables are withheld.*Each column's name and type/);
  await page.getByRole("switch", { name: "Share documents and decks" }).click();
  await expect.poll(privacy).toMatchObject({ documents: false });
  await open("Storage");
  await expect(page.getByRole("main")).toContainText(runtime.folder);
  await open("About");
  await expect(page.getByRole("main")).toContainText(/Runtime\d+\.\d+.*Python.*runtime\.log/);
  await button(page, "Check for updates").click();
  await expect(page.getByRole("main")).toContainText("Checking for updates is unavailable");
  await open("Appearance");
  await button(page, "Dark").click();
  await page.reload();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
});

test("a missing run says so", async ({ page }) => {
  await page.goto("/runs/run-missing");
  await expect(page.getByRole("alert")).toContainText("RUN_NOT_FOUND");
});

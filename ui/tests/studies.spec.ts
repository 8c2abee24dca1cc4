// The list of studies, the comparison of two, the palette, Settings and signing in.
import { button, expect, expectAccessible, status, test } from "./fixtures";
import { waveScript, waveStep } from "./wave";

test("studies are listed live, searched, compared and archived", async ({ page, runtime }) => {
  await page.goto("/studies");
  await expect(page.getByText("No studies yet")).toBeVisible();
  const holdout = { input: "data", target: "height", split: "random", folds: 2 };
  const lenient = { acceptance: { metric: "r2", op: ">=", value: -5 }, holdout };
  await runtime.run(...waveStep("Too flat a wave", waveScript(2)));
  const [contract, files] = waveStep("Too easy a goal", waveScript(5, "# zeppelin"), lenient);
  await runtime.run(contract, { ...files, "wave.csv": `${files["wave.csv"]}0,0.5,0.5\n` });
  const rows = page.getByRole("table", { name: "Studies" }).locator("tbody tr");
  await expect(rows).toHaveText([
    /Too easy a goalSuccess, not conclusiveR²0\.9\d+Verified/,
    /Too flat a waveFailedR²0\.\d+Verified/,
  ]);
  await expectAccessible(page);

  await page.keyboard.press("/");
  await page.keyboard.type("FLAT wave");
  await expect(rows).toHaveText([/Too flat/]);
  await page.getByRole("combobox", { name: "Status" }).selectOption("Success");
  await expect(page.getByText("No study matches")).toBeVisible();
  await page.getByRole("searchbox").clear();
  await expect(rows).toHaveText([/Too easy/]);
  await page.getByRole("combobox", { name: "Status" }).selectOption("Any status");
  await page.getByRole("searchbox").fill("zeppelin");
  await expect(page.getByRole("region", { name: "Found elsewhere" })).toContainText(/Too easy a goal.*Code# zeppelin/);
  await page.getByRole("searchbox").clear();

  await expect(button(page, "Compare")).toHaveAccessibleDescription(/exactly two/);
  await page.getByLabel("Compare Too flat").check();
  await page.getByLabel("Compare Too easy").check();
  await button(page, "Compare").click();
  await expect(page.getByRole("row", { name: /^Status/ }).getByRole("cell")).toHaveText([
    "Failed",
    "Success, not conclusive",
  ]);
  await expect(page.getByRole("insertion")).toContainText(["Too easy a goal", "value: -5"]);
  await expect(page.getByRole("region", { name: "Data and scripts" })).toContainText(/data differ.*scripts differ/);
  await expect(page.getByRole("row", { name: /^Looks/ }).getByRole("cell")).toHaveText(["1", "1"]);
  await expectAccessible(page);

  await page.keyboard.press("s");
  await page.getByLabel("Compare Too flat").check();
  await page.getByLabel("Compare Too easy").check();
  await rows.filter({ hasText: "Too flat" }).getByRole("button", { name: "Archive" }).click();
  await expect(rows).toHaveText([/Too easy/]);
  await expect(button(page, "Compare")).toHaveAccessibleDescription(/exactly two/);
  await button(page, "Archived").click();
  await expect(rows).toHaveText([/Too flat/]);

  await page.keyboard.press("Control+k");
  await page.keyboard.type("easy");
  await expect(page.getByRole("dialog").getByRole("option")).toHaveText([/Too easy a goal/]);
  await expectAccessible(page);
  await page.keyboard.press("Enter");
  await expect(status(page)).toHaveText("Success, not conclusive");
  await expect(page.getByText("A trivial baseline passes too")).toBeVisible();
  await expect(page.getByRole("region", { name: "Details" })).not.toContainText("Validation rows");
  await button(page, "Archive").click();
  await expect(button(page, "Unarchive")).toBeVisible();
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
  await page.getByLabel("Read-only paths").fill("/opt/no-such-solver");
  await page.getByLabel("Run jobs").selectOption("slurm");
  await page.getByLabel("CPUs a job").fill("0");
  await page.getByLabel("Run jobs").selectOption("local");
  await button(page, "Save").click();
  await expect(page.getByLabel("CPUs a job")).toBeFocused();
  await page.getByLabel("CPUs a job").clear();
  await button(page, "Save").click();
  await expect(page.getByText("/opt/no-such-solver is saved, but does not exist")).toBeVisible();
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

  await page.setViewportSize({ width: 390, height: 844 });
  for (const link of await page.getByRole("navigation", { name: "Settings" }).getByRole("link").all()) {
    await link.click();
    await expect(link).toHaveAttribute("aria-current", "page");
    await expect(page.locator(".loading")).toHaveCount(0);
    const widths = await page.locator(".settings > .scroll").evaluate((it) => [it.clientWidth, it.scrollWidth]);
    expect(widths[0], page.url()).toBeGreaterThan(300);
    expect(widths[1], page.url()).toBe(widths[0]);
  }
});

test("a missing run says so, and a link to another port leads there", async ({ page, runtime }) => {
  await page.goto("/runs/run-missing");
  await expect(page.getByText("This study is not here")).toBeVisible();

  await runtime.crash("0");
  const link = runtime.command("link").link;
  await button(page, "Use a new link").click();
  await page.getByLabel("Sign-in link").fill(link);
  await button(page, "Sign in").click();
  await expect(page).toHaveURL(`${new URL(link).origin}/runs/run-missing`);
  await expect(page.getByText("This study is not here")).toBeVisible();
});

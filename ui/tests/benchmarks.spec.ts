// A benchmark is started from the shipped suite's data, read, and followed to a trial's study.
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { button, expect, expectAccessible, status, test } from "./fixtures";

test("a benchmark is checked, run and read, and a trial opens", async ({ page, runtime, provider }) => {
  await runtime.addProvider(provider);
  const suite = join(runtime.folder, "suite");
  await page.getByRole("link", { name: "Benchmarks" }).click();
  await button(page, "Get the standard suite").click();
  await page.getByLabel("Folder").fill(suite);
  await button(page, "Write the suite").click();
  await expect(page.getByLabel("Spec")).toHaveValue(join(suite, "suite.yaml"));
  const tasks = page.getByRole("group", { name: "Tasks" });
  await tasks.getByRole("button", { name: "Tick none" }).click();
  await expect(button(page, "Start")).toBeDisabled();
  await tasks.getByLabel("wine", { exact: true }).check();
  await expect(page.getByText("3 trials. They cost nothing.")).toBeVisible();
  await page.getByLabel("Model").selectOption("lab");
  await page.getByRole("group", { name: "Seeds" }).getByLabel("2").uncheck();
  await expect(page.getByText(/^2 trials. Their budgets allow \$\d+/)).toBeVisible();
  await page.getByLabel("Model").selectOption("");
  await page.getByRole("group", { name: "Seeds" }).getByLabel("2").check();
  await tasks.getByRole("button", { name: "Tick none" }).click();
  await tasks.getByRole("button", { name: "Tick all" }).click();

  const task = { difficulty: "easy", contract: "tasks/mobility.yaml" };
  const extra = { ...task, name: "extra", optional: true, needs: [{ path: "library", install: "Unpack it there." }] };
  const spec = { name: "Two <b>fits</b>", seeds: [0], tasks: [{ ...task, name: "fit" }, extra] };
  await writeFile(join(suite, "suite.yaml"), JSON.stringify(spec));
  await button(page, "Check the tasks").click();
  await expect(page.getByText("Unpack it there.")).toBeVisible({ timeout: 60_000 });
  await page.getByLabel("Result folder").fill(join(suite, "results/suite"));
  await expect(page.getByText("Unpack it there.")).toBeHidden();
  await button(page, "Start").click();
  await expect(page.getByRole("heading", { name: "Two <b>fits</b>" })).toBeVisible();
  await expect(button(page, "Resume")).toBeVisible({ timeout: 60_000 });
  await expect(page.getByText("Verified success: 100%, over 1 of 2 tasks")).toBeVisible();
  await expect(page.getByRole("table", { name: "Trials" })).toContainText("Not run");
  await expectAccessible(page);

  await page.getByRole("link", { name: "Open fit, seed 0" }).click();
  await expect(status(page)).toBeVisible();
  await expect(page.getByRole("heading", { name: /Fit a ratio of cubics/ })).toBeVisible();
  await page.goBack();
  await rm(join(suite, "results/suite/trials/fit"), { recursive: true });
  await button(page, "Resume").click();
  await expect(page.getByText("INVALID: an integrity check failed")).toBeVisible();
  await page.getByRole("link", { name: "Benchmarks" }).click();
  await expect(page.getByRole("table", { name: "Benchmarks" })).toContainText("Invalid");

  const request = { spec: join(suite, "suite.yaml"), out: join(suite, "part"), only: ["fit"] };
  await page.goto(`/benchmarks/${(await runtime.call<{ id: string }>("POST", "/benchmarks", request)).id}`);
  const sent = page.waitForRequest((it) => it.method() === "POST" && it.url().endsWith("/benchmarks"));
  await button(page, "Check again").click();
  expect((await sent).postDataJSON().only).toEqual(["fit"]);
});

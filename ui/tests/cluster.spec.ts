// Settings → Execution and the Jobs pane, against a real Slurm.
import { test as base, button, expect, expectAccessible, openPane } from "./fixtures";
import { startRuntime, startSlurm } from "./runtime";

const test = base.extend<{ slurm: Awaited<ReturnType<typeof startSlurm>> }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  slurm: async ({}, use) => {
    const slurm = await startSlurm();
    await use(slurm);
    await slurm.stop();
  },
  runtime: async ({ slurm }, use) => {
    const runtime = await startRuntime(slurm.variables);
    await use(runtime);
    await runtime.stop();
  },
});

test("Slurm is tried before it is saved, and a waiting job shows why it waits", async ({ page, runtime, slurm }) => {
  await page.keyboard.press("Control+,");
  await page.getByRole("navigation", { name: "Settings" }).getByRole("link", { name: "Execution" }).click();
  await page.getByLabel("Run jobs").selectOption("slurm");
  await page.getByLabel("Seconds between polls").fill("1");
  await page.getByLabel("Set-up prologue").fill("true\nexport SITE=lab");
  await page.getByLabel("Variables").fill("SITE");
  await page.getByLabel("Partition", { exact: true }).fill("absent");
  await button(page, "Test on a compute node").click();
  await expect(page.getByRole("alert")).toContainText("invalid partition");
  await page.getByLabel("Partition", { exact: true }).fill("debug");
  await button(page, "Test on a compute node").click();
  await expect(page.getByText("A trial job ran on localhost")).toBeVisible();
  await expectAccessible(page);
  expect(await runtime.call("GET", "/settings/execution")).toMatchObject({ executor: "local" });
  await button(page, "Save").click();
  const saved = { executor: "slurm", variables: ["SITE"], slurm: { partition: "debug" } };
  await expect.poll(() => runtime.call("GET", "/settings/execution")).toMatchObject(saved);

  slurm.scontrol("update", "PartitionName=debug", "State=DOWN");
  const contract = {
    objective: "Wait in the queue",
    inputs: { data: "data.csv" },
    holdout: { input: "data", target: "y", split: "random" },
    capabilities: ["evaluate.regression"],
    acceptance: { metric: "r2", op: ">=", value: 0.5 },
    steps: [{ script: "step.py" }],
  };
  const rows = Array.from({ length: 100 }, (_, row) => `${(row * 37) % 101},${row % 13}\n`);
  const id = await runtime.run(contract, {
    "data.csv": `x,y\n${rows.join("")}`,
    "step.py": "import time; time.sleep(500)",
  });
  await page.getByRole("link", { name: "Wait in the queue" }).first().click();
  await openPane(page, "Jobs");
  await expect(page.getByText("In Slurm's queue: PENDING (PartitionDown)")).toBeVisible();
  await expect(page.getByText("1 job, 1 queued")).toBeVisible();
  await expectAccessible(page);
  slurm.scontrol("update", "PartitionName=debug", "State=UP");
  await expect(page.getByRole("definition").filter({ hasText: "localhost" })).toBeVisible();
  await button(page, "Stop").click();
  await button(page, "Stop the step").click();
  expect((await runtime.waitFor(id, "FAILED")).current_terminal_failure?.code).toBe("JOB_STOPPED");
});

// Each pane of the Control Room on a populated run, and the controls of a live one.
import { readFile } from "node:fs/promises";
import { button, expect, expectAccessible, openPane, status, test } from "./fixtures";
import { progressLines, WAVE_CSV, waveContract, waveFormulaSearch, waveScript, waveStep } from "./wave";

const BOAST = `${progressLines(20)}\nopen("progress.jsonl", "a").write('{"message": "done", "metrics": {"r2": 0.123}}\\n')`;

test("every pane of a finished search", async ({ page, runtime, provider }) => {
  await runtime.addProvider(provider);
  await provider.queue(
    { answer: { approach: "A sine, with a slip", script: waveScript(5, `${BOAST}\nprint(1 / 0)`) } },
    { answer: { approach: "The slip mended", script: waveScript(5, BOAST) } },
  );
  const id = await runtime.run(waveContract("Predict the wave"), { "wave.csv": WAVE_CSV });
  const verdict = (await runtime.waitFor(id, "SUCCESS")).metrics[0]?.value.toFixed(4) ?? "no verdict";
  const main = page.getByRole("main");
  const row = (list: string, text: string) =>
    page.getByRole("list", { name: list }).getByRole("link").filter({ hasText: text });
  await page.goto(`/runs/${id}`);

  await test.step("State", async () => {
    await expect(page.getByRole("list", { name: "Criteria" })).toContainText(`${verdict}VerifiedMet95% interval`);
    await expect(page.getByRole("img", { name: /Validation R² of each candidate/ }).locator("circle")).toHaveCount(3);
    await expect(page.getByRole("region", { name: "Budget" })).toContainText("Model calls2 of 60");
    await expect(page.getByRole("region", { name: "Recent failures" })).toContainText("ZeroDivisionError");
    await expect(main).not.toContainText("0.123");
    await expectAccessible(page);
    const failures = page.getByRole("region", { name: "Recent failures" });
    await expect(failures.getByRole("link", { name: /^candidate/ })).toHaveAttribute("href", /candidates\/candidate/);
    await failures.getByRole("link", { name: "Open its event" }).click();
    await expect(page.getByRole("button", { name: /ZeroDivisionError/, expanded: true })).toBeInViewport();
    await page.goBack();
    await button(page, "View contract").click();
    await expect(page.getByRole("dialog")).toContainText("target: height");
    await page.keyboard.press("Escape");
  });

  await test.step("Timeline", async () => {
    await page.keyboard.press("2");
    await button(page, /^Model calls 4$/).click();
    const events = page.getByRole("list", { name: "Events" }).getByRole("listitem");
    await expect(events).toHaveText([/new approach.*\d m?s$/, /repair candidate-1.*\d m?s$/]);
    await events.first().getByRole("button").click();
    await page.getByText("Raw JSON").click();
    await expect(events.first()).toContainText(/"model.started"[\s\S]*"model.finished"/);
    await button(page, "Lanes").click();
    await expect(
      page.getByRole("region", { name: "Lanes" }).getByRole("link", { name: "Script of candidate-2" }),
    ).toBeVisible();
    await expectAccessible(page);
  });

  await test.step("Jobs", async () => {
    await openPane(page, "Jobs");
    await row("Jobs", "Script of candidate-1").click();
    await expect(page.getByRole("log", { name: "stderr" })).toContainText("ZeroDivisionError");
    await expect(main).toContainText(/CPU\d.*Peak memory\d.*PID\d+Exit code1/);
    await expect(button(page, "Stop")).toHaveAccessibleDescription("This job has ended.");
    await expectAccessible(page);
    await button(page, "Code").click();
    await expect(main).toContainText("print(1 / 0)");
    await button(page, "Progress").click();
    await expect(page.getByRole("img", { name: "Self-reported loss" })).toBeVisible();
  });

  await test.step("Model calls", async () => {
    await openPane(page, "Model calls");
    await expect(main).toContainText(/Tokens in100Tokens out20.*The slip mended/);
    await expectAccessible(page);
    await button(page, "Prompt").click();
    await expect(main).toContainText("ZeroDivisionError");
    await page.getByRole("list", { name: "Model calls" }).getByRole("link").last().press("ArrowUp");
    await expect(page.getByRole("heading", { name: "Draft candidate-1" })).toBeVisible();
  });

  await test.step("Candidates", async () => {
    await openPane(page, "Candidates");
    await expect(row("Candidates", "Chosen")).toContainText("The slip mended");
    await expect(page.getByRole("deletion")).toHaveText(["print(1 / 0)"]);
    await expectAccessible(page);
    await button(page, "Scores").click();
    await expect(page.getByRole("table", { name: "Validation scores" })).not.toContainText("0.1230");
    await expect(main).toContainText(/Self-reported.*r2 0\.1230/);
  });

  await test.step("a number of the report leads back to its record, code and input", async () => {
    await openPane(page, "Report");
    await expect(page.getByRole("article").getByRole("img").first()).not.toHaveJSProperty("naturalWidth", 0);
    await expectAccessible(page);
    await page.getByRole("article").getByRole("link", { name: verdict }).click();
    const lineage = page.getByRole("navigation", { name: "Lineage" });
    for (const name of ["evaluation.json", "predictor.py", "candidate-2.py"]) await expect(lineage).toContainText(name);
    await expectAccessible(page);
    await lineage.getByRole("link", { name: /wave\.csv/ }).click();
  });

  await test.step("Artifacts", async () => {
    await expect(page.getByRole("columnheader")).toHaveText(["phase", "offset", "height"]);
    await expectAccessible(page);
    const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Save").click()]);
    expect(download.suggestedFilename()).toBe("wave.csv");
    expect(await readFile(await download.path(), "utf8")).toBe(WAVE_CSV);
  });
});

test("a fit shows its parameters, and says that it is in-sample", async ({ page, runtime }) => {
  const inputs = { y: "height", formula: "a * sin(900 * phase) + offset", start: { a: 1 } };
  const fit = {
    objective: "Fit the amplitude",
    inputs: { data: "wave.csv" },
    capabilities: ["evaluate.fit"],
    acceptance: { metric: "fit.r2", op: ">=", value: 0.9 },
    steps: [{ capability: "curve.fit", inputs, artifact_inputs: { table: "data" } }],
  };
  await page.goto(`/runs/${await runtime.run(fit, { "wave.csv": WAVE_CSV })}`);
  await expect(page.getByRole("row", { name: /^Parameter a (4\.9|5\.0)\d+ [\d.]+ to [\d.]+/ })).toBeVisible();
  await expect(page.getByRole("main")).toContainText("on the rows that it was fitted to");
});

test("a double click pauses once, and the search finishes with the best so far", async ({
  page,
  runtime,
  provider,
}) => {
  await runtime.addProvider(provider);
  await provider.queue({ answer: { approach: "Never arrives", script: "" }, held: true });
  const id = await runtime.run(...waveFormulaSearch("Predict the wave"));
  await page.goto(`/runs/${id}`);
  await expect(page.getByRole("heading", { name: "Asking the model for a new approach" })).toBeVisible();
  await button(page, "Pause").dblclick({ delay: 150 });
  await expect(status(page)).toHaveText("Paused");
  const changes = await runtime.call<{ items: { summary: string }[] }>("GET", `/runs/${id}/events?filter=decisions`);
  expect(changes.items.map(({ summary }) => summary).filter((it) => /^(PAUSED|RUNNING)/.test(it))).toEqual(["PAUSED"]);

  await button(page, "Finish now").click();
  await button(page, "Run the final test").click();
  await expect(status(page)).toHaveText("Failed");
  await expect(page.getByRole("alert")).toContainText("ACCEPTANCE_NOT_MET");
  await expect(page.getByRole("list", { name: "Criteria" })).toContainText("VerifiedNot met");
});

test("100 MB of live output, a progress bar, and Stop after a crash", async ({ page, runtime }) => {
  const script = `
import sys, time
print("the first line")
sys.stdout.write(("x" * 99 + "\\n") * 1_000_000)
for percent in range(101):
    sys.stdout.write(f"\\r\\x1b[32mtraining\\x1b[0m {percent}%")
sys.stdout.flush()
time.sleep(600)`;
  const id = await runtime.run(...waveStep("Print a lot", script));
  await page.goto(`/runs/${id}/jobs`);
  const output = page.getByRole("log", { name: "stdout" });
  const text = () => output.evaluate((element) => element.textContent ?? "");
  await expect.poll(async () => (await text()).slice(-16)).toBe("xx\ntraining 100%");
  expect((await text()).length).toBeLessThan(70_000);
  await expect(page.getByRole("main")).toContainText("95 MiB of 95 MiB");
  await page.getByRole("slider").press("Home");
  await expect.poll(async () => (await text()).slice(0, 14)).toBe("the first line");

  await runtime.crash();
  await page.goto(`/runs/${id}/jobs${await runtime.signInFragment()}`);
  await expect(status(page)).toHaveText("Interrupted");
  await button(page, "Stop all").click();
  await expect(page.getByRole("dialog")).toContainText("The study ends with no verdict");
  await button(page, "Stop the step").click();
  await expect(page.getByRole("list", { name: "Jobs" }).getByRole("img", { name: "Stopped" })).toBeVisible();
});

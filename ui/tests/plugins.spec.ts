// The Plugins page, and a conversation about a study of a solver.
import { readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { said, say, study, turn } from "./conversing";
import { button, expect, expectAccessible, status, test } from "./fixtures";

test("a plugin is made, checked on save, tried, installed and trusted", async ({ page, runtime }) => {
  const folder = join(runtime.folder, "demo");
  await page.getByRole("link", { name: "Plugins" }).click();
  await page.getByRole("textbox", { name: "Folder" }).fill(folder);
  await button(page, "New plugin here").click();
  const check = page.getByRole("status", { name: "Check" });
  await expect(check).toContainText("Passed");

  const file = join(folder, "demo_plugin/plugin.py");
  const code = await readFile(file, "utf8");
  await writeFile(file, `import absent_module\n${code}`);
  await expect(check).toContainText("Failed at import");
  await writeFile(file, code);
  await expect(check).toContainText("Passed");

  await page.getByRole("textbox", { name: "Inputs" }).fill('{"window": 3}');
  await button(page, "Try it").click();
  await expect(page.getByRole("table", { name: "Trace" })).toContainText('demo.smooth {"window": 3}');
  await page.getByRole("textbox", { name: "Inputs" }).fill('{"window": 5}');
  await expect(page.getByText("It worked")).toBeHidden();

  await button(page, "Install").click();
  const card = page.getByRole("article", { name: "demo" });
  await expect(card).toContainText("Installed");
  await button(page, "Enable…").click();
  await page.getByRole("switch", { name: "Trust its evaluators" }).click();
  await button(page, "Enable").click();
  await expect(card).toContainText("Trusted");
  await card.getByText("demo.score").click();
  await expect(card.getByText("signal_rmse")).toBeVisible();
  await expectAccessible(page);

  await writeFile(file, `import time\ntime.sleep(600)\n${code}`);
  await button(page, "Try it").click();
  await button(page, "Stop").click();
  await expect(button(page, "Try it")).toBeEnabled();
  await button(page, "Stop the check").click();
  await expect(button(page, "Check")).toBeEnabled();
  await writeFile(file, `import absent_module\n${code}`);
  await expect(check).toContainText("Failed at import");
  await button(page, "Install").click();
  await expect(card).toContainText("stays in use until this one is enabled");
});

test("a solver's draft shows its adapter, and the ticked box publishes it", async ({ page, runtime, provider }) => {
  await runtime.addProvider(provider);
  const adapter = {
    interface: "file-solver-adapter-v1",
    parameters: [{ name: "frequency", low: 250, high: 350, unit: "MHz", scale: "linear" }],
    outputs: [{ name: "reactance", unit: "ohm" }],
    command: ["nec2c", "-i", "deck", "-o", "out"],
    output_files: ["out"],
    write: `def write(parameters, folder, attached):
    deck = (attached / "dipole.nec").read_text()
    (folder / "deck").write_text(deck.replace(" 300 0", f" {parameters['frequency']:.6f} 0"))`,
    parse: `def parse(folder):
    row = (folder / "out").read_text().split("ANTENNA INPUT PARAMETERS")[1].splitlines()[3]
    return {"reactance": float(row.split()[7])}`,
  };
  const acceptance = { metric: "r2", op: ">=", value: 0.99 };
  const solver = { input: "dipole.nec", adapter, sweep: { points: 64 } };
  await provider.queue(turn(study({ capabilities: ["evaluate.surrogate"], acceptance, solver })));
  await page.reload();
  await page.getByRole("checkbox", { name: "Allow reusable plugin publishing" }).check();
  const deck = resolve(import.meta.dirname, "../../examples/dipole/dipole.nec");
  await say(page, "A surrogate of the reactance, from 250 to 350 MHz", deck);

  await expect(page.getByText("def parse(folder)").first()).toBeVisible();
  await button(page, "Edit contract").click();
  await page.getByLabel("Model calls").fill("7");
  await button(page, "Save changes").click();
  await expect(page.getByRole("region", { name: "Contract" })).toContainText("7 model calls");
  await page.getByText("A sample exchange").click();
  await expect(page.getByText("IMPEDANCE (OHMS)")).toBeVisible();
  await expectAccessible(page);
  await button(page, "Approve and run").click();
  await expect(status(page)).toHaveText("Answered");
  await expect(said(page)).toContainText("The criteria are met");
  await page.getByRole("link", { name: "Plugins" }).click();
  await expect(page.getByRole("article")).toContainText("permissive_deferred");
});

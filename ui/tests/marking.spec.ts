// A plate reader's export, from a drop to a dose-response curve: by a marking, by a script, and by their recipes.
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { answer, call, card, drop, message, said, study, turn } from "./conversing";
import { button, expect, expectAccessible, test } from "./fixtures";

const DOSES = [0.1, 0.3, 1, 3, 10, 30, 100, 300];

/** With no further settings, its blocks' headers are on lines 5, 16 and 27. */
async function plate(folder: string, ic50: number, ...settings: string[]) {
  const block = (title: string, value: (dose: number) => number) => [
    title,
    "Dose,r1,r2,r3",
    ...DOSES.map((dose) => [dose, ...[-1, 0, 1].map((step) => (value(dose) + 0.011 * step).toFixed(4))].join()),
    "",
  ];
  const response = (dose: number) => 1.8 / (1 + dose / ic50);
  const lines = [
    ...["Reader: Lumen 3", `Plate: P${ic50}`, ...settings, ""],
    ...block("Raw 450", (dose) => 0.4 + response(dose) + dose / 900),
    ...block("Reference 620", (dose) => 0.3 + dose / 900),
    ...block("Difference", (dose) => 0.1 + response(dose)),
  ];
  const path = join(folder, `plate${ic50}.csv`);
  await writeFile(path, [...lines, "End of run"].join("\n"));
  return path;
}

const fit = (table: string) => [
  turn(
    study({
      prepare: { [table]: { reshape: { keep: ["Dose"], names_to: "replicate", values_to: "signal" } } },
      steps: [
        {
          capability: "curve.fit",
          artifact_inputs: { table },
          inputs: {
            formula: "bottom + (top - bottom) / (1 + Dose / ic50)",
            y: "signal",
            start: { bottom: 0, top: 2, ic50: 3 },
            unit: "rows",
          },
        },
      ],
    }),
  ),
  turn(answer("The half-way dose is {{study.parameters.ic50|digits:3}}.\n\n![The curve](study/fit.svg)")),
];

async function dropAndAsk(page: Page, path: string) {
  await page.goto("/");
  await message(page).fill("Fit the dose-response curve");
  await drop(page, [path]);
}

async function expectCurve(page: Page, ic50: string, grade: string) {
  await button(page, "Approve and run").click();
  const answered = said(page).getByRole("region", { name: "Answer" });
  await expect(answered.getByRole("button", { name: new RegExp(`^${ic50}.*, ${grade}`) })).toBeVisible();
  await expect(answered.getByRole("img", { name: "The curve" })).toBeVisible();
}

async function saveRecipe(page: Page) {
  await button(page, "Save as a recipe").click();
  await page.keyboard.type("Lumen 3");
  await page.keyboard.press("Enter");
  await expect(page.getByText("reads the next file of this layout")).toBeVisible();
}

test("a marked block gives a curve, and its recipe reads the next plate", async ({ page, runtime, provider }) => {
  await runtime.addProvider(provider);
  await provider.queue(...fit("plate5"), ...fit("plate20"));
  await dropAndAsk(page, await plate(runtime.folder, 5));
  const grid = page.getByRole("grid", { name: "Cells of plate5.csv" });
  const range = page.getByLabel("Range", { exact: true });
  const cell = (line: number, column: number) =>
    grid
      .getByRole("row")
      .filter({ has: page.getByRole("rowheader", { name: `${line}`, exact: true }) })
      .locator("td")
      .nth(column);
  await expect(page.getByRole("group", { name: "Blocks that were found" }).getByRole("button")).toHaveCount(3);
  await expect(range).toHaveValue("A5:D13");
  await expectAccessible(page);

  await cell(6, 1).hover();
  await page.mouse.down();
  await cell(9, 2).hover();
  await page.mouse.up();
  await expect(range).toHaveValue("B6:C9");
  await expect(grid.locator("[aria-selected=true]")).toHaveCount(8);

  await range.fill("A27:D99");
  await range.press("Enter");
  await expect(page.getByRole("alert")).toContainText("needs line 99");
  await grid.focus();
  for (const key of ["Home", "Shift+End", "Shift+Control+ArrowDown", "Shift+ArrowUp"]) await page.keyboard.press(key);
  await expect(range).toHaveValue("A27:D35");
  await page.keyboard.press("Enter");
  await expect(card(page, "plate5.csv")).toContainText("8 rows × 4 columns");
  await expect(grid).toHaveCount(0);
  await saveRecipe(page);
  await button(page, "Send").click();
  await expectCurve(page, "5.00", "verified");

  await dropAndAsk(page, await plate(runtime.folder, 20, "Operator: AB"));
  await expect(card(page, "plate20.csv")).toContainText('It was read by the recipe "Lumen 3".');
  await expect(card(page, "plate20.csv")).toContainText("A28:D36");
  await button(page, "Send").click();
  await expectCurve(page, "20.0", "verified");

  await page.goto("/settings/recipes");
  await expect(card(page, "Lumen 3")).toContainText("Dose, r1, r2, r3");
  await expectAccessible(page);
  await button(page, "Remove").click();
  await button(page, "Remove it").click();
  await expect(page.getByText("No recipes")).toBeVisible();
});

test("a model's script is shown before it is used, and becomes a recipe", async ({ page, runtime, provider }) => {
  const script = `import csv, json
(rows,) = json.load(open("inputs/cells.json"))
start = rows.index(["Difference"]) + 1
csv.writer(open("outputs/table.csv", "w")).writerows(rows[start : start + 9])`;
  await runtime.addProvider(provider);
  await provider.queue(turn(call("make_table", { file: "plate5.csv", name: "net", script })), ...fit("net"));
  await dropAndAsk(page, await plate(runtime.folder, 5));
  await button(page, "Let the model find the table").click();
  await expect(page.getByRole("alert")).toHaveCount(0);
  await button(page, "Send").click();

  const shown = page.getByRole("table", { name: "The script's table" });
  await expect(shown).toContainText("0.1405", { timeout: 200_000 });
  await expectAccessible(page);
  await button(page, "Use this table").click();
  await expectCurve(page, "5.00", "exploratory");
  await page.getByText("Made the table net.csv").click();
  await saveRecipe(page);

  await dropAndAsk(page, await plate(runtime.folder, 20, "Operator: AB"));
  await expect(card(page, "plate20.csv")).toContainText("Each of its numbers occurs there.");
  await expect(card(page, "plate20.csv").getByRole("cell", { name: "1.8910" })).toBeVisible();
});

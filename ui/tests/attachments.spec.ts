// Attaching on the first page: files, folders, drops, links, choices and refusals.
import { mkdir, truncate, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { card, drop } from "./conversing";
import { button, expect, expectAccessible, test } from "./fixtures";

const PENGUINS = resolve(import.meta.dirname, "../../examples/penguins/penguins.csv");
const ELF = Buffer.from([0x7f, 0x45, 0x4c, 0x46, 2, 1, 1, ...Array(9).fill(0), 2, 0, 0x3e, 0]);

async function write(root: string, files: Record<string, string | Buffer>) {
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(root, name)), { recursive: true });
    await writeFile(join(root, name), content);
  }
  return root;
}

test("a dropped table and solver get cards, which outlive the page", async ({ page, runtime }) => {
  const files = { "README.md": "Run <b>bin/solve</b>", "bin/solve": ELF, ".git/HEAD": "", "env/pyvenv.cfg": "" };
  const solver = await write(join(runtime.folder, "solver"), { ...files, "Icon\r": "" });
  await page.getByText("Drop data").waitFor();
  await drop(page, [PENGUINS, solver]);

  const table = card(page, "penguins.csv");
  await expect(table).toContainText("344 rows × 8 columns");
  await expect(table.getByRole("columnheader", { name: "body_mass_g" })).toContainText("number, 2 missing");
  await expect(table.getByRole("img", { name: "Distribution of body_mass_g" }).locator("rect")).toHaveCount(12);
  await expect(card(page, "solver")).toContainText("Left out: .git, Icon, env.");
  await card(page, "solver").getByLabel("Use as").selectOption("Reference solver");
  await expect(card(page, "solver").getByLabel("Use as")).toHaveValue("reference_solver");
  const hash = await card(page, "solver").locator("code").first().innerText();

  await page.reload();
  await button(page, "Preview penguins.csv").click();
  await button(page, "Preview solver").click();
  await expect(table.getByRole("cell", { name: "3750" })).toBeVisible();
  await expect(card(page, "solver")).toContainText("Run <b>bin/solve</b>");
  await expect(card(page, "solver").getByLabel("Use as")).toHaveValue("reference_solver");
  await expectAccessible(page);

  await button(page, "Remove solver").click();
  await expect(card(page, "solver")).toHaveCount(0);
  await page.getByLabel("Attach a folder").setInputFiles(solver);
  await expect(card(page, "solver")).toContainText(hash);
  await expect(card(page, "solver").getByText("Solver", { exact: true })).toBeVisible();
});

test("an ambiguous table holds the message back until a choice is made", async ({ page, runtime, provider }) => {
  await runtime.addProvider(provider);
  await page.reload();
  await page.getByRole("textbox").fill("Predict the dose");
  const buffer = Buffer.from("id;dose;level\nx;1,234;<0.05\ny;2,345;3\n");
  await page.getByLabel("Attach files").setInputFiles({ name: "doses.csv", mimeType: "text/csv", buffer });
  await expect(card(page, "doses.csv").getByRole("alert")).toContainText('"1,234" on line 2');
  await expect(button(page, "Send")).toHaveAccessibleDescription("Choose how to read doses.csv.");

  await button(page, "The decimal mark is a comma").click();
  await expect(card(page, "doses.csv")).toContainText("1.234 to 2.345");
  await expect(card(page, "doses.csv")).toContainText("holds <0.05");
  await button(page, "Send").click();
  await expect.poll(async () => (await provider.requests())[0]?.text).toContain("dose");

  await page.goto("/");
  await page.getByText("Drop data").waitFor();
  await page.getByLabel("Attach files").setInputFiles(PENGUINS);
  await expect(card(page, "penguins.csv")).toBeVisible();
  await expect(card(page, "doses.csv")).toHaveCount(0);
});

test("the card sets missing values and text columns, and gives a problem's remedy", async ({ page }) => {
  const attach = (name: string, text: string) =>
    page.getByLabel("Attach files").setInputFiles({ name, mimeType: "text/csv", buffer: Buffer.from(text) });
  await attach("soil.csv", "plot,heat,depth\n1,12.5,0\n2,-9999,30\n3,14,20\n4,13,0\n");
  const soil = card(page, "soil.csv");
  const head = (name: string) => soil.getByRole("columnheader", { name });
  await expect(head("heat")).toContainText("1 missing");
  await button(page, "Missing values and text").click();

  await soil.getByLabel("In", { exact: true }).selectOption("depth");
  await soil.getByLabel("Missing value", { exact: true }).fill("0.0");
  await page.keyboard.press("Enter");
  await expect(head("depth")).toContainText("2 missing");
  await soil.getByLabel("Keep as text").selectOption("plot");
  await expect(head("plot")).toContainText("text");
  await button(page, "Undo: -9999 is missing in heat").click();
  await expect(head("heat")).toContainText("-9999 to 14");
  await soil.getByLabel("In", { exact: true }).selectOption("All columns");
  await soil.getByLabel("Missing value", { exact: true }).fill("-77");
  await button(page, "Add marker").click();
  await expect(soil).toContainText('The marker "-77" of a missing value matches no cell.');

  await attach("two.csv", "id,v\na,1\nb,2\n\nid,v\nc,3\n");
  await expect(card(page, "two.csv").getByRole("alert")).toContainText("put their rows below one header");
  await expectAccessible(page);
  await button(page, "Undo: 0.0 is missing in depth").click();
  await expect(head("depth")).not.toContainText("missing");
});

test("the card makes numbers of padded digits and of dates", async ({ page }) => {
  const buffer = Buffer.from("day,gas\n2024-03-01,00414\n2024-03-04,00420\n");
  await page.getByLabel("Attach files").setInputFiles({ name: "air.csv", mimeType: "text/csv", buffer });
  await button(page, "Missing values and text").click();
  await page.getByLabel("Read as numbers").selectOption("gas");
  await expect(card(page, "air.csv")).toContainText("414 to 420");
  await page.getByLabel("Count time in").selectOption("days");
  await page.getByLabel("For the times or dates of").selectOption("day");
  await expect(card(page, "air.csv")).toContainText("0 to 3");
  await button(page, "Undo: day is counted in days").click();
  await expect(card(page, "air.csv")).toContainText("datetime");
});

test("a folder past the limit is linked instead, and restaged when it changes", async ({ page, runtime }) => {
  const files = Object.fromEntries(Array.from({ length: 513 }, (_, index) => [`${index}.png`, "x"]));
  const images = await write(join(runtime.folder, "images"), files);
  await page.getByLabel("Attach a folder").setInputFiles(images);
  await expect(page.getByRole("alert")).toContainText("past the limit of 512 files");
  await button(page, "Link instead").click();
  await page.getByLabel("Path").fill(images);
  await page.getByLabel("Path").press("Enter");
  await expect(card(page, "images")).toContainText("513 files");

  await write(images, { "new.png": "x" });
  await expect(card(page, "images")).toContainText("The source has changed");
  await button(page, "Restage").click();
  await expect(card(page, "images")).toContainText("514 files");
  await expect(button(page, "Restage")).toHaveCount(0);
});

test("the page sends what is at a limit, and refuses what is past it without sending", async ({ page, runtime }) => {
  const sent: (string | null)[] = [];
  page.on("request", (request) => {
    const { pathname, searchParams } = new URL(request.url());
    if (pathname.endsWith("/upload")) sent.push(searchParams.get("name"));
  });
  async function refuse(label: string, path: string, cause: string) {
    await page.getByLabel(label).setInputFiles(path);
    await expect(page.getByRole("alert")).toContainText(cause);
    await button(page, "Dismiss").click();
  }

  const files = Object.fromEntries(Array.from({ length: 512 }, (_, index) => [`${index}.bin`, ""]));
  const full = await write(join(runtime.folder, "full"), { ...files, ".env": "KEY=secret" });
  await truncate(join(full, "0.bin"), 50 * 2 ** 20);
  await page.getByLabel("Attach a folder").setInputFiles(full);
  await expect(card(page, "full")).toContainText("512 files");
  await refuse("Attach a folder", await write(full, { "1.bin": "x" }), "past the limit of 50 MiB");
  await refuse("Attach a folder", await write(full, { "1.bin": "", "512.bin": "" }), "past the limit of 512 files");
  await refuse("Attach a folder", await write(join(runtime.folder, "odd"), { "a\\b": "" }), "backslash");

  const field = join(await write(runtime.folder, { "field.bin": "" }), "field.bin");
  await truncate(field, 2 ** 31 + 1);
  await refuse("Attach files", field, "past the limit of 2 GiB");
  await truncate(field, 2 ** 31);
  await page.getByLabel("Attach files").setInputFiles(field);
  await expect.poll(() => sent).toEqual(["full", "field.bin"]);
  // The runtime's own tests see so large an upload to its end.
  await page.reload();
});

test("a folder of exports is stacked from its card", async ({ page, runtime }) => {
  const files = { "a.csv": "Read at 600 nm\n\nwell,od\nA1,0.5\nA2,0.7\n", "b.csv": "well,od\nA1,0.9\n" };
  const plates = await write(join(runtime.folder, "plates"), files);
  await page.getByText("Drop data").waitFor();
  await drop(page, [plates]);
  await card(page, "plates").getByRole("button", { name: "Stack into one table" }).click();
  await expect(card(page, "plates")).toContainText("3 rows × 3 columns");
  await expect(card(page, "plates")).toContainText("Read at 600 nm");
});

test("a file's variables are listed, and one becomes a table", async ({ page }) => {
  await page.getByText("Drop data").waitFor();
  await drop(page, [resolve(import.meta.dirname, "../../tests/data/formats/station.nc")]);
  const rain = card(page, "station.nc").getByRole("listitem").filter({ hasText: "rain" });
  await expect(card(page, "station.nc").getByRole("listitem").filter({ hasText: "field" })).toHaveText(
    "field3 × 2 × 2",
  );
  await rain.getByRole("button", { name: "Read as a table" }).click();
  await expect(card(page, "station.nc")).toContainText("3 rows × 3 columns");
  await expect(card(page, "station.nc").getByRole("columnheader", { name: "rain" })).toContainText("Daily rain");
  await expectAccessible(page);
});

// The literature services, references, the library and search by meaning in the window.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { answer, ask, call, card, said, turn } from "./conversing";
import { test as base, button, expect, expectAccessible, status } from "./fixtures";
import { startLiterature } from "./runtime";

const test = base.extend({
  runtime: async ({ runtime }, use) => {
    const { urls, stop } = await startLiterature();
    await runtime.call("PUT", "/settings/literature", { urls });
    await use(runtime);
    await stop();
  },
});

test("a conversation asks before it searches, and shows its requests and marked references", async ({
  page,
  runtime,
  provider,
}) => {
  await runtime.addProvider(provider);
  const cited = answer("Warmed plots {{quote lind2021: grew 18% more}}. See {{cite marsh2019}} and 10.5555/made.up.");
  await provider.queue(turn(call("find_papers", { query: "growth", source: "crossref" })), turn(cited), turn(cited));
  await ask(page, "What makes sedges grow?");
  await expect(page.getByRole("region", { name: "Awaiting input" })).toContainText("search Crossref for “growth”");
  await button(page, "Allow in this conversation").click();
  await expect(status(page)).toHaveText("Answered");

  await said(page).locator("summary", { hasText: "2 papers, from Crossref" }).click();
  await expect(page.getByRole("list", { name: "Papers" })).toContainText("growth of sedges Retracted");
  await expect(said(page)).toContainText("/crossref/works?query=growth");
  await said(page).locator("summary", { hasText: "Checked with" }).click();
  await expect(said(page)).toContainText("/doi/handles/10.5555/made.up");
  const references = page.getByRole("region", { name: "References" }).getByRole("listitem");
  await expect(references).toHaveText([/^Lind Å.*warm\.1 $/, /^Marsh B.* Retracted$/, /made\.up No such DOI$/]);
  await expectAccessible(page);
  for (const [format, start] of Object.entries({ BibTeX: "@article{lind2021,", RIS: "TY  - JOUR" })) {
    const download = page.waitForEvent("download");
    await button(page, format).click();
    expect(await readFile(await (await download).path(), "utf8")).toContain(start);
  }
});

test("Settings tests a service, keeps a library and installs search by meaning", async ({
  page,
  runtime,
  provider,
}) => {
  await runtime.addProvider(provider);
  await ask(page, "How heavy are the penguins?");
  await expect(status(page)).toHaveText("Answered");

  await page.goto("/settings/papers");
  const crossref = card(page, "Crossref");
  await crossref.getByRole("button", { name: "Test" }).click();
  await expect(crossref).toContainText("Answered in");
  await crossref.getByRole("button", { name: "Edit" }).click();
  await page.getByLabel("Your email address").fill("ada@example.org");
  await button(page, "Save").click();
  await page.getByRole("switch", { name: "Use arXiv" }).click();
  await button(page, "Allowed").click();
  await expect(button(page, "Allowed")).toHaveAttribute("aria-pressed", "true");
  const settings = await runtime.call("GET", "/settings/literature");
  expect(settings).toMatchObject({ access: "on", without: ["arxiv"], email: "ada@example.org" });

  await card(page, "OpenAlex").getByRole("button", { name: "Edit" }).click();
  await page.getByLabel("Key", { exact: true }).fill("openalex-key-7c1d9b");
  await button(page, "Save").click();
  await expect(page.getByRole("dialog")).toContainText("KEYRING_UNAVAILABLE");
  await page.getByLabel("Key", { exact: true }).fill("");
  await page.getByLabel("Or the variable").fill("UNSET_KEY");
  await button(page, "Save").click();
  await card(page, "OpenAlex").getByRole("button", { name: "Test" }).click();
  await expect(card(page, "OpenAlex")).toContainText("The variable UNSET_KEY is not set.");

  const bibtex = join(runtime.folder, "own.bib");
  await writeFile(bibtex, "@article{tides, title = {Tides}, author = {Roth, Ina}, abstract = {Mussels close up.}}");
  await button(page, "BibTeX file").click();
  await page.getByRole("textbox", { name: "BibTeX file" }).fill(bibtex);
  await button(page, "Add").click();
  await page.getByLabel("Search the library").fill("mussel");
  await expect(page.getByRole("list", { name: "Passages" })).toContainText("Mussels close up.");

  const meaning = page.getByRole("region", { name: "Search by meaning" }).getByRole("status");
  await expect(meaning).toHaveText("Not installed");
  await button(page, "Install").click();
  await expect(meaning).toHaveText("Ready");
  await expectAccessible(page);
  await page.goto("/studies?q=seabird+body+mass");
  await expect(page.getByRole("region", { name: "Found elsewhere" })).toContainText("penguins?By meaning");
});

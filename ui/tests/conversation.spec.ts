// A conversation in the window: its steps, its answer, and what the user can do while it works.
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import type { Page } from "@playwright/test";
import {
  answer,
  ask,
  backToTheConversation,
  call,
  cell,
  csv,
  message,
  openControlRoom,
  opening,
  said,
  say,
  study,
  turn,
  WAVE_FILE,
} from "./conversing";
import { button, expect, expectAccessible, openPane, status, test } from "./fixtures";

const PENGUINS = resolve(import.meta.dirname, "../../examples/penguins/penguins.csv");
const MEAN = `import pandas as pd, matplotlib.pyplot as plt
birds = pd.read_csv("inputs/penguins.csv")
keep("mean", birds.body_mass_g.mean(), units="g")
print("rows:", len(birds))
plt.hist(birds.body_mass_g)
birds.groupby("species").body_mass_g.median()`;
const BY_SEX = {
  codebook: { penguins: { species: { role: "category" }, island: { role: "category" } } },
  steps: [{ capability: "model.fit", inputs: { family: "gaussian", formula: "body_mass_g ~ sex + species" } }],
};

const latestAnswer = (page: Page) => page.getByRole("region", { name: "Answer" }).last();
const unfold = (page: Page, title: string) => said(page).locator("summary", { hasText: title }).last().click();

test.beforeEach(({ runtime, provider }) => runtime.addProvider(provider));

test("each number of an answer shows its grade, record, code and input", async ({ page, provider }) => {
  const typed = answer("They weigh {{mean}}, and a fish 77 g. ![Their masses](figure-1.png)");
  const parts = [
    { asked: "Are males heavier?", answered: true },
    { asked: "Why?", answered: false },
  ];
  await provider.queue(
    turn(opening("penguins", "blind", "sex", "species")),
    turn(study(BY_SEX)),
    turn(answer("Males are heavier by {{study.terms.sexmale.value}}.", { parts })),
    turn("I will look at all rows.", opening("penguins", "all"), cell(MEAN)),
    turn(typed),
    turn(typed),
  );
  await ask(page, "Are males heavier? Why?", PENGUINS);
  const dialog = page.getByRole("dialog");

  await test.step("a study that was declared blind is verified", async () => {
    await expect(said(page)).toContainText(/Opened penguins.*344 rows.*Blind/);
    const steps = page.getByRole("region", { name: "Contract" }).getByRole("list", { name: "Steps" });
    await expect(steps).toContainText(/model\.fit.*family.*gaussian/);
    await expect(steps).toContainText("body_mass_g ~ sex + species");
    await expectAccessible(page);
    await button(page, "Approve and run").click();
    await expect(status(page)).toHaveText("Answered");
    await expect(page.getByRole("region", { name: "Study" })).toContainText(/The estimates are ready.*Verified/);
    await expect(latestAnswer(page)).toContainText("Not answered: Why?");
    await button(page, /^66\d.*, verified$/).click();
    await expect(dialog).toContainText(/frozen before.*Record.*667\.55.*Code.*~ sex \+ species.*Input.*penguins\.csv/s);
    await expectAccessible(page);
    await dialog.getByRole("link", { name: "The evaluator's record" }).click();
    await expect(page).toHaveURL(/runs\/.*view=lineage/);
    await page.goBack();
  });

  await test.step("its Control Room gives the estimates, and speaks of no criteria", async () => {
    await openControlRoom(page);
    await expect(status(page)).toHaveText("Estimates ready");
    await expect(page.getByRole("table", { name: "Estimates" })).toContainText(/sexmale667\.6[\d.]+ to/);
    await expect(page.getByRole("main")).not.toContainText(/criteria are|not conclusive/);
    await backToTheConversation(page);
  });

  await test.step("a follow-up is answered from code", async () => {
    await say(page, "How heavy are they?");
    await expect(latestAnswer(page)).toContainText(/1 reproduced.*1 unchecked/);
    await expect(latestAnswer(page).getByRole("img", { name: "Their masses" })).not.toHaveJSProperty("naturalWidth", 0);
    await expect(button(page, "77, unchecked")).toBeVisible();
    await expect(said(page)).toContainText("Sent back to the model");
    await button(page, "4202 g, reproduced").click();
    await expect(dialog).toContainText(/Record.*4201\.75.*Code.*keep\("mean".*Input.*penguins.*All rows/s);
    await page.keyboard.press("Escape");

    await expect(said(page)).not.toContainText("rows: 344");
    await unfold(page, "Code, with 1 figure and a table");
    await expect(said(page)).toContainText("rows: 344");
    await expect(said(page).getByRole("row", { name: "Gentoo 5000" })).toBeVisible();
    await expect(said(page).getByRole("img", { name: "figure-1.png" })).toBeVisible();
    await unfold(page, "Opened penguins");
    await expect(said(page).getByRole("columnheader", { name: "flipper_length_mm" })).toBeVisible();
    await expectAccessible(page);
  });

  await test.step("the other panes show the conversation's own work", async () => {
    await page.getByRole("link", { name: "Open the job" }).click();
    await expect(page.getByRole("log", { name: "stdout" })).toContainText("rows: 344");
    await openPane(page, "Model calls");
    await expect(page.getByRole("region", { name: "A turn of the conversation" })).toContainText("{{mean}}");
    await openPane(page, "Timeline");
    await expect(page.getByRole("list", { name: "Events" })).toContainText("The model: I will look at all rows.");
    await expect(
      page.getByRole("navigation", { name: "Main" }).locator("a[href^='/plans/'], a[href^='/runs/']"),
    ).toHaveText(["Are males heavier? Why?"]);
  });
});

test("text streams, and a message waits for the next turn or comes too late", async ({ page, provider }) => {
  const held = (text: string, ...calls: object[]) => ({ ...turn(text, ...calls), held: true });
  const waits = "import time\nprint('so far so good', flush=True)\ntime.sleep(600)";
  await provider.queue(
    held("First I think, and only later do I reach the end", cell(waits)),
    held("Thinking once more"),
  );
  await ask(page, "Think aloud");
  await expect(said(page)).toContainText("First I think");
  await expect(said(page)).not.toContainText("reach the end");
  await say(page, "Use metric units", csv("more.csv", "a,b\n1,2\n"));
  await expect(said(page)).toContainText(/more\.csvThe model reads this at its next turn/);
  await expectAccessible(page);

  await provider.release();
  await provider.queue(held("Thinking for the last time"));
  await expect(page.getByRole("log", { name: "Output so far" })).toHaveText("so far so good");
  await button(page, "Interrupt").click();
  await expect(status(page)).toHaveText("Answered");
  expect((await provider.requests())[1]?.text).toMatch(/interrupted this cell.*Use metric units/s);
  await expect(said(page)).not.toContainText("at its next turn");

  await say(page, "Go on");
  await expect(said(page)).toContainText("Thinking for");
  await say(page, "One more thing");
  await button(page, "Stop").click();
  await expect(status(page)).toHaveText("Stopped");
  await expect(said(page)).toContainText("One more thingThis came too late");
  await button(page, "Continue").click();
  await expect(status(page)).toHaveText("Answered");
  await expect(said(page)).not.toContainText("too late");
  expect((await provider.requests()).at(-1)?.text).toContain("One more thing");
});

test("a conversation approves by itself once it may, and goes on with more budget", async ({
  page,
  runtime,
  provider,
}) => {
  await provider.queue(turn(opening("penguins", "all"), study(BY_SEX)));
  const { id } = await runtime.call<{ id: string }>("POST", "/attachments/from-path", { path: PENGUINS });
  const opened = { request: "Compare them", attachments: [id], budget: { model_calls: 1 } };
  const { plan_id } = await runtime.call<{ plan_id: string }>("POST", "/plans", opened);
  await page.goto(`/plans/${plan_id}`);
  await expect(status(page)).toHaveText("Awaiting approval");
  expect(runtime.command("runs").items).toEqual([]);
  await page.getByRole("switch", { name: "Approve contracts by itself" }).click();
  await expect(said(page)).toContainText("Approved by the conversation");
  await expect(status(page)).toHaveText("Budget exhausted");
  await button(page, "Add budget").click();
  await page.getByLabel("Model calls").fill("1");
  await button(page, "Add and resume").click();
  await expect(status(page)).toHaveText("Answered");
  await expect(message(page)).toHaveAttribute("placeholder", "Ask a follow-up");

  await test.step("a study that was chosen after a look is exploratory, in its Control Room too", async () => {
    await openControlRoom(page);
    await expect(page.getByRole("region", { name: "Estimates" })).toContainText("Exploratory");
    await expect(page.getByRole("main")).not.toContainText("Verified");
  });
});

test("a cell's package waits for approval, on any pane", async ({ page, provider }) => {
  await provider.queue(turn(cell("import toolz", { packages: ["toolz"] })));
  await ask(page, "Use a package");
  await expect(page.getByRole("region", { name: "Awaiting input" })).toContainText("toolz");
  await openPane(page, "Jobs");
  await button(page, "Refuse").click();
  await expect(status(page)).toHaveText("Answered");
  expect((await provider.requests())[1]?.text).toContain("toolz was not approved");
});

test("a conversation that a crash cut off is recovered", async ({ page, runtime, provider }) => {
  await provider.queue({ ...turn("Half of this arrives"), held: true }, turn("All of this arrives."));
  await ask(page, "Say something");
  await expect(said(page)).toContainText("Half");
  const { pathname } = new URL(page.url());
  await runtime.crash();
  await page.goto(`${pathname}${await runtime.signInFragment()}`);
  await expect(status(page)).toHaveText("Interrupted");
  await button(page, "Recover").click();
  await expect(latestAnswer(page)).toContainText("All of this arrives.");
});

test("each answer saves its own report", async ({ page, provider }) => {
  async function saved(place: number, format: string) {
    const buttons = page.getByRole("group", { name: "Save the report" }).nth(place);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      buttons.getByRole("button", { name: format }).click(),
    ]);
    return `${download.suggestedFilename()}: ${await readFile(await download.path(), "utf8")}`;
  }
  await provider.queue(turn("Apples are red."), turn("Limes are green."));
  await ask(page, "Apples?");
  await expect(status(page)).toHaveText("Answered");
  await say(page, "And limes?");
  await expect(latestAnswer(page)).toContainText("Limes");
  expect(await saved(0, "HTML")).toMatch(/^report\.html: (?!.*Limes).*Apples are red/s);
  expect(await saved(1, "Markdown")).toMatch(/^report\.md: .*Limes are green/s);
  expect(await saved(1, "PDF")).toMatch(/^report\.pdf: %PDF/);
  expect(await saved(1, "Word")).toMatch(/^report\.docx: PK/);
  expect(await saved(1, "Notebook")).toMatch(/^report\.ipynb: .*"nbformat"/s);
});

test("a long conversation opens on its end, and reads only its last page again", async ({ page, provider }) => {
  // A refusal takes no job, and twelve in a row would end the conversation.
  const many = ["wave.csv", ...Array(10).fill("absent.txt")].map((file) => call("read", { file }));
  await provider.queue(...Array.from({ length: 20 }, (_, at) => turn(`Step ${at}.`, ...many)), turn("That is all."));
  await ask(page, "Read it often.", WAVE_FILE);
  await expect(status(page)).toHaveText("Answered");
  await page.reload();
  await expect(latestAnswer(page)).toBeInViewport();
  await expect(said(page)).not.toContainText("Step 0.");

  const asked: string[] = [];
  page.on("request", (request) => asked.push(request.url()));
  await provider.queue(turn("Nothing more."));
  await say(page, "Anything else?");
  await expect(latestAnswer(page)).toContainText("Nothing more.");
  const cursors = asked.filter((url) => url.includes("/entries")).map((url) => new URL(url).searchParams.get("after"));
  expect(new Set(cursors)).toEqual(new Set(["200"]));
  await button(page, "Show earlier messages").click();
  await expect(said(page)).toContainText("Read it often.");
  await expect(button(page, "Show earlier messages")).toBeHidden();
});

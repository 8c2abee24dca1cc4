// Scripts the model's side of a conversation, and plays the user's.
import type { Page } from "@playwright/test";
import { button, expect } from "./fixtures";
import { WAVE_CSV } from "./wave";

export const call = (name: string, fields: object) => ({ name, arguments: fields });
export const opening = (table: string, view: string, ...design: string[]) =>
  call("open_table", { table, view, design });
export const cell = (code: string, more: object = {}) => call("run_code", { code, ...more });
export const study = (contract: object, more: object = {}) => call("start_study", { name: "study", contract, ...more });
export const question = (question: string) => call("ask_user", { question });
export const answer = (text: string, more: object = {}) => call("answer", { text, ...more });

/** A reply for `provider.queue`. With none queued, the model answers with no number. */
export const turn = (...parts: (string | object)[]) => ({
  turn: {
    text: parts.filter((part) => typeof part === "string").join(""),
    calls: parts.filter((part) => typeof part !== "string"),
  },
});

export const WAVE_PREDICTION = { holdout: { target: "height" }, acceptance: { metric: "r2", op: ">=", value: 0.9 } };

export const csv = (name: string, text: string) => ({ name, mimeType: "text/csv", buffer: Buffer.from(text) });
export const WAVE_FILE = csv("wave.csv", WAVE_CSV);

export const message = (page: Page) => page.getByRole("textbox", { name: "Message" });
export const said = (page: Page) => page.getByRole("list", { name: "Conversation", exact: true });
export const attachments = (page: Page) => page.getByRole("region", { name: "Attachments" });
export const card = (page: Page, name: string) => page.getByRole("listitem", { name, exact: true });

/** A drop of real files and folders, which no script of the page could make. */
export async function drop(page: Page, files: string[]) {
  const devtools = await page.context().newCDPSession(page);
  const data = { items: [], files, dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"] as const) {
    await devtools.send("Input.dispatchDragEvent", { type, x: 700, y: 300, data });
  }
}

/** Sends from the composer that is on show. */
export async function say(page: Page, text: string, file?: string | typeof WAVE_FILE) {
  await message(page).fill(text);
  if (file) {
    await page.getByLabel("Attach files").setInputFiles(file);
    await expect(attachments(page).getByRole("button", { name: /^Remove/ })).toBeVisible();
  }
  await button(page, "Send").click();
  await expect(said(page)).toContainText(text);
  await expect(message(page)).toHaveValue("");
}

export async function ask(...[page, text, file]: Parameters<typeof say>) {
  await page.goto("/");
  await say(page, text, file);
}

export const backToTheConversation = (page: Page) =>
  page.getByRole("link", { name: "Conversation", exact: true }).click();
export const openControlRoom = (page: Page) => page.getByRole("link", { name: "Control Room" }).last().click();

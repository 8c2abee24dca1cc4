// The palette finds text in any study, and a new study is given an earlier one only when it is picked.
import { expect, expectAccessible, test } from "./fixtures";
import { waveStep } from "./wave";

test("a failure and its code are found, and the study is picked as context", async ({ page, runtime, provider }) => {
  const id = await runtime.run(...waveStep("Predict the tide", "# uses a zeppelin\nraise KeyError('quo' + 'kka')"));
  await runtime.waitFor(id, "FAILED");
  async function find(words: string, place: string) {
    await page.keyboard.press("ControlOrMeta+k");
    await page.getByRole("combobox", { name: "Command or study" }).fill(words);
    const option = page.getByRole("option", { name: new RegExp(`${words}.*${place}`, "i") }).first();
    await option.hover();
    await option.click();
  }
  await find("zeppelin", "Code");
  await expect(page.getByText("# uses a zeppelin")).toBeVisible();
  await find("quokka", "Failure");
  await expect(page).toHaveURL(/timeline\?.*filter=failures/);
  await expect(
    page
      .getByRole("main")
      .getByText(/quokka/)
      .first(),
  ).toBeVisible();

  await runtime.addProvider(provider);
  await page.goto("/");
  await page.getByRole("button", { name: "Use earlier studies" }).click();
  await page.getByLabel("Search all studies").fill("zeppelin");
  await page.getByRole("checkbox", { name: "Predict the tide" }).check();
  await expectAccessible(page);
  await page.getByRole("button", { name: "Done" }).click();
  await expect(page.getByText("Learns from Predict the tide")).toBeVisible();
  await page.getByRole("textbox", { name: "Message" }).fill("Predict the swell");
  const sent = page.waitForRequest((request) => request.method() === "POST" && request.url().endsWith("/plans"));
  await page.getByRole("button", { name: "Send" }).click();
  expect((await sent).postDataJSON().context).toEqual([id]);
  await expect(page).toHaveURL(/plans\//);
});

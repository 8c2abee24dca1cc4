// A browser at the near end of a real SSH tunnel, whose port is not the runtime's.
import { readFile, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import { openControlRoom, say, study, turn, WAVE_PREDICTION } from "./conversing";
import { test as base, button, expect, expectAccessible, openPane, status } from "./fixtures";
import { startSshTunnel } from "./runtime";
import { WAVE_CSV, waveScript } from "./wave";

const test = base.extend<{ tunnel: Awaited<ReturnType<typeof startSshTunnel>>; newLink: () => string }>({
  tunnel: async ({ runtime }, use) => {
    const tunnel = await startSshTunnel(runtime.url);
    await use(tunnel);
    await tunnel.stop();
  },
  newLink: ({ runtime, tunnel }, use) => use(() => runtime.command("link", "--local-port", tunnel.port).link),
});

const LOST = "The connection to the runtime is lost";

test("a link signs in once, and reloads and new tabs stay signed in", async ({ page, browser, runtime, newLink }) => {
  const link = newLink();
  const { origin } = new URL(link);
  expect(origin).not.toBe(runtime.url);
  await page.goto(link);
  await expect(button(page, hostname())).toBeVisible();
  expect(page.url()).toBe(`${origin}/`);
  await page.reload();
  await button(page, hostname()).click();
  await expectAccessible(page);

  const tab = await page.context().newPage();
  await tab.setViewportSize({ width: 900, height: 600 });
  await tab.goto(`${origin}/studies`);
  await expect(tab.getByText(`Working on ${hostname()}`)).toBeVisible();
  expect(JSON.stringify(await page.context().storageState())).not.toContain(runtime.token);

  const stranger = await browser.newPage();
  await stranger.goto(link);
  await expect(stranger.getByText("This link has been used")).toBeVisible();
  await stranger.getByLabel("Sign-in link").fill(newLink());
  await button(stranger, "Sign in").click();
  await expect(button(stranger, hostname())).toBeVisible();
  await stranger.close();
});

test("a study is started through the tunnel, and ends while it is down", async ({
  page,
  runtime,
  provider,
  tunnel,
  newLink,
}) => {
  await runtime.addProvider(provider);
  await provider.queue(turn(study(WAVE_PREDICTION)), {
    answer: { approach: "A sine", script: waveScript(5) },
    held: true,
  });
  const table = join(runtime.folder, "wave.csv");
  await writeFile(table, WAVE_CSV);
  await page.clock.install();
  await page.goto(newLink());
  await say(page, "Predict height, R² at least 0.9", table);
  await button(page, /Approve and run/).click();
  await openControlRoom(page);
  await expect.poll(async () => (await provider.requests()).length, { timeout: 0 }).toBe(2);
  await expect(status(page)).toContainText("Running");

  // After a sleep the connection is silent at first, and then ssh ends.
  await tunnel.tell("freeze");
  await provider.release();
  await runtime.waitFor(runtime.command("runs").items[0].run_id, "SUCCESS");
  await page.clock.fastForward("01:00:00");
  await expect(page.getByText(LOST)).toBeVisible();
  await expect(status(page)).toContainText("Running");
  await tunnel.tell("close");
  await tunnel.tell("open");
  await expect(page.getByText("The criteria are met")).toBeVisible();
  await expect(page.getByText(LOST)).toBeHidden();

  await openPane(page, "Report");
  const download = page.waitForEvent("download");
  await button(page, "HTML").click();
  expect(await readFile(await (await download).path(), "utf8")).toContain("height");
});

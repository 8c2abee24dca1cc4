// The timeline on a long log and on a live one, and what it does when the stream is lost.
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { Page } from "@playwright/test";
import { button, expect, openPane, status, test } from "./fixtures";
import { progressLines, waveScript, waveStep } from "./wave";

const rows = (page: Page) => page.getByRole("list", { name: "Events" }).locator("> li");
const frame = (page: Page) => page.locator(".event-frame");

/** The numbers of the lines of progress that the page holds, in order. */
const lines = async (page: Page) =>
  (await rows(page).allTextContents()).flatMap((text) => /line (\d+)/.exec(text)?.slice(1).map(Number) ?? []);

function expectNoGapOrRepeat(numbers: number[]) {
  expect(numbers).toEqual(numbers.map((_, index) => (numbers[0] ?? 0) + index));
}

test("a long log is filtered by the runtime, and read through a bounded page", async ({ page, runtime }) => {
  const id = await runtime.run(...waveStep("A long log", waveScript(5, progressLines(1240, { failing: 123 }))));
  await runtime.waitFor(id, "SUCCESS");
  await page.goto(`/runs/${id}/timeline`);
  await expect(rows(page).last()).toContainText("Success");
  await expect(rows(page).last()).toBeInViewport();

  await test.step("scrolling reaches the far end", async () => {
    await expect
      .poll(
        async () => {
          await frame(page).evaluate((element) => element.scrollTo(0, 0));
          expect(await rows(page).count()).toBeLessThanOrEqual(300);
          expectNoGapOrRepeat(await lines(page));
          return rows(page).first().textContent();
        },
        { intervals: [30] },
      )
      .toContain("Contract frozen");
    await button(page, "Go to the end").click();
    await expect(rows(page).last()).toContainText("Success");
  });

  await test.step("the first failure is one click away", async () => {
    await button(page, "Go to the first failure").click();
    await expect(page.getByRole("button", { name: /line 123 /, expanded: true })).toBeInViewport();
  });

  await test.step("the filter and the open row outlast a reload, another page and another pane", async () => {
    const opened = (name: RegExp) => page.getByRole("button", { name, expanded: true });
    await page.getByRole("group", { name: "Filter" }).getByRole("button", { name: /^Jobs/ }).click();
    await expect(rows(page).filter({ hasText: "line 1240" })).toBeVisible();
    await button(page, "Go to the first failure").click();
    await expect(opened(/line 123 /)).toBeInViewport();
    await page.getByRole("button", { name: /line 121 / }).click();
    await page.reload();
    await expect(opened(/line 121 /)).toBeInViewport();
    await page.getByRole("link", { name: "Open the job" }).click();
    await page.goBack();
    await expect(opened(/line 121 /)).toBeInViewport();
    await openPane(page, "State");
    await openPane(page, "Timeline");
    await expect(opened(/line 121 /)).toBeInViewport();
    await expect(page.getByRole("button", { name: /^Jobs/, pressed: true })).toBeVisible();
  });

  await test.step("a filter, a search and a time range combine, and live in the address", async () => {
    await page.getByRole("searchbox").fill("line 123");
    await expect(button(page, "Jobs 11")).toBeVisible();
    await button(page, "Failures 1").click();
    await page.reload();
    await expect(rows(page)).toHaveText([/line 123/]);
    await button(page, "Time range").click();
    const to = page.getByLabel("To", { exact: true });
    await to.fill("2001-12-31T00:00:01");
    await to.blur();
    await to.pressSequentially("01042002");
    await expect(to).toHaveValue("2002-01-04T00:00:01");
    await expect(page.getByText("No event matches")).toBeVisible();
    await expect(button(page, "Failures 0")).toBeVisible();
    await button(page, "1 h").click();
    await expect(rows(page)).toHaveText([/line 123/]);
    expect([...new URL(page.url()).searchParams.keys()].sort()).toEqual(["filter", "q", "since"]);
  });
});

/** A tunnel to the runtime that can be cut, as an SSH one can. */
async function openTunnel(url: string) {
  const sockets = new Set<Socket>();
  let cut = false;
  const server = createServer((near) => {
    if (cut) return near.destroy();
    const far = connect(Number(new URL(url).port), "127.0.0.1");
    for (const socket of [near, far]) sockets.add(socket.on("error", () => {}));
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    setCut(value: boolean) {
      cut = value;
      if (cut) for (const socket of sockets) socket.destroy();
    },
  };
}

test("a live log is followed until the user scrolls, and survives a lost stream", async ({ page, runtime }) => {
  const id = await runtime.run(...waveStep("A live log", progressLines(100_000, { pause: 0.03 })));
  const tunnel = await openTunnel(runtime.url);
  const newest = async () => (await lines(page)).at(-1) ?? 0;
  const newestInLog = async () => {
    const { items } = await runtime.call<{ items: { summary: string }[] }>(
      "GET",
      `/runs/${id}/events?before=999999&limit=1`,
    );
    return Number(items[0]?.summary.replace("line ", ""));
  };
  await page.goto(`${tunnel.url}/runs/${id}/timeline${await runtime.signInFragment()}`);
  await expect.poll(newest).toBeGreaterThan(30);
  await expect(rows(page).last()).toBeInViewport();

  tunnel.setCut(true);
  await expect(page.getByText("The connection to the runtime is lost")).toBeVisible();
  const kept = await newest();
  expect(kept).toBeGreaterThan(30);
  await expect.poll(newestInLog).toBeGreaterThan(kept + 10);
  tunnel.setCut(false);
  await expect(page.getByText("The connection to the runtime is lost")).toBeHidden();
  await expect.poll(newest).toBeGreaterThan(kept + 20);
  expectNoGapOrRepeat(await lines(page));

  await frame(page).hover();
  await page.mouse.wheel(0, -300);
  await expect(button(page, "Follow live")).toBeVisible();
  const left = await newest();
  await expect.poll(newestInLog).toBeGreaterThan(left + 10);
  await expect(rows(page).last()).not.toBeInViewport();
  await button(page, "Follow live").click();
  await expect(rows(page).last()).toBeInViewport();

  await button(page, "Cancel study").click();
  await button(page, "Cancel the study").click();
  await expect(status(page)).toHaveText("Cancelled");
  await expect(rows(page).last()).toContainText("Cancelled");
});

test("a stream that falls silent counts as lost", async ({ page }) => {
  await page.clock.install();
  await page.reload();
  await page.getByRole("navigation", { name: "Main" }).waitFor();
  await page.route("**/api/v1/stream*", () => {});
  await page.clock.fastForward(41_000);
  await expect(page.getByText("The connection to the runtime is lost")).toBeVisible();
  await page.unrouteAll();
  await page.clock.fastForward(41_000);
  await expect(page.getByText("The connection to the runtime is lost")).toBeHidden();
});

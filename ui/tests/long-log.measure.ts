// How long the timeline takes on a run of a million events, against one of a thousand.
import type { Page } from "@playwright/test";
import { button, expect, test } from "./fixtures";
import { progressLines, waveScript, waveStep } from "./wave";

const ROUNDS = 15;
const LARGEST_RATIO = 1.5;

declare global {
  /** Resolves to the page's clock at the first frame after the list ends in this text. */
  function paintedWith(text: string): Promise<number>;
}

function watchPaint() {
  window.paintedWith = (text) =>
    new Promise((resolve) => {
      const check = () =>
        document.querySelector(".events > li:last-child")?.textContent?.includes(text)
          ? setTimeout(() => resolve(performance.now()))
          : requestAnimationFrame(check);
      check();
    });
}

const timeFilter = (page: Page, name: RegExp, lastRow: string) =>
  button(page, name).evaluate(async (element: HTMLElement, lastRow) => {
    const start = performance.now();
    element.click();
    return (await paintedWith(lastRow)) - start;
  }, lastRow);

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;

test("a million events cost about what a thousand do", async ({ page, runtime }) => {
  const runs = [];
  for (const size of [1000, 1_000_000]) {
    const id = await runtime.run(...waveStep(`${size} events`, waveScript(5, progressLines(size, { failing: 7 }))));
    expect((await runtime.waitFor(id, "SUCCESS")).last_seq).toBeGreaterThan(size);
    runs.push({ id, times: { open: [] as number[], failures: [] as number[], jobs: [] as number[] }, elements: 0 });
  }
  await page.addInitScript(watchPaint);

  // The two take turns, so that a busy spell of the machine falls on both.
  for (let round = 0; round < ROUNDS; round++) {
    for (const run of runs) {
      await page.goto(`/runs/${run.id}/timeline`, { waitUntil: "commit" });
      run.times.open.push(await page.evaluate(() => paintedWith("Success")));
      run.elements = await page.locator("*").count();
      run.times.failures.push(await timeFilter(page, /^Failures/, "line 7"));
      run.times.jobs.push(await timeFilter(page, /^Jobs/, "step-1"));
    }
  }

  await button(page, "Go to the start").click();
  await expect(page.getByRole("button", { name: /line 1 / })).toBeInViewport();
  const [small, large] = runs as [(typeof runs)[0], (typeof runs)[0]];
  console.log(`elements in the page: ${small.elements} and ${large.elements}`);
  expect(large.elements).toBeLessThan(small.elements * 1.1);
  for (const name of ["open", "failures", "jobs"] as const) {
    const [thousand, million] = [median(small.times[name]), median(large.times[name])];
    console.log(
      `${name}: ${thousand.toFixed(0)} ms and ${million.toFixed(0)} ms, ratio ${(million / thousand).toFixed(2)}`,
    );
    expect.soft(million / thousand).toBeLessThanOrEqual(LARGEST_RATIO);
  }
});

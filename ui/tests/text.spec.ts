// How numbers and a job's output are put into text. These need no browser.
import { expect, test } from "@playwright/test";
import { asOnTerminal } from "@/features/jobs/terminal";
import { formatBeside, formatDuration } from "@/lib/format";

test("a score is never rounded onto or across its threshold", () => {
  expect(formatBeside(0.899996, 0.9)).toBe("0.899996");
  expect(formatBeside(0.123449, 0.12344)).toBe("0.12345");
  expect(formatBeside(0.9, 0.9)).toBe("0.9000");
  expect(formatBeside(0.95123, 0.9)).toBe("0.9512");
});

test("a duration carries into its next unit", () => {
  const durations = [999.6, 9960, 59_600, 61_000, 3_599_600, 5_400_000];
  expect(durations.map(formatDuration)).toEqual(["1.0 s", "10 s", "1 min", "1 min 1 s", "1 h", "1 h 30 min"]);
});

test("output reads as it would on a terminal", () => {
  expect(asOnTerminal("one\r\ntwo\r\n")).toBe("one\ntwo\n");
  expect(asOnTerminal("  9%\r 10%\r")).toBe(" 10%");
  expect(asOnTerminal("loading data\rdone")).toBe("doneing data");
  expect(asOnTerminal("loading data\r\x1b[Kdone")).toBe("done");
  expect(asOnTerminal("\x1b]0;a title\x07\x1b[1;31mred\x1b[0m")).toBe("red");
});

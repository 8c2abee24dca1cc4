// Runs the built UI in the system's Chromium, against the real runtime.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);
if (!executablePath) throw new Error("There is no `chromium` on PATH. `cargo xtask test` installs it.");

export default defineConfig({
  testDir: "tests",
  // Outside `cargo xtask test`, the first job of a fresh cache waits for the Python environment to be built.
  timeout: 240_000,
  expect: { timeout: 60_000 },
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  use: {
    actionTimeout: 60_000,
    viewport: { width: 1280, height: 800 },
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath,
      args: [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--disable-gpu",
      ],
    },
  },
  projects: [
    { name: "behaviour", testMatch: "*.spec.ts" },
    { name: "measure", testMatch: "*.measure.ts", timeout: 1_800_000 },
  ],
});

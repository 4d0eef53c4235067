import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

function chromium(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    folders.map((folder) => join(folder, name)),
  );
  const found = process.env.CHROMIUM || onPath.find(existsSync);
  if (!found) throw new Error("There is no Chromium on PATH. Install it, or set CHROMIUM to its path.");
  return found;
}

// The time limits only end a test that hangs. They are long, so that a busy machine does not reach them.
const PATIENCE_MS = 90_000;

export default defineConfig({
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  timeout: 300_000,
  expect: { timeout: PATIENCE_MS },
  use: {
    viewport: { width: 1280, height: 720 },
    actionTimeout: PATIENCE_MS,
    screenshot: "only-on-failure",
    launchOptions: { executablePath: chromium(), args: ["--disable-gpu", "--disable-quic"] },
  },
  projects: [
    { name: "tests", testDir: "tests" },
    { name: "screenshots", testDir: "tools", testMatch: "screenshots.ts" },
  ],
});

// Each test gets a folder of its own, and the real binary opened in it.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { test as base, expect, type Locator, type Page } from "@playwright/test";

export const REPOSITORY = resolve(import.meta.dirname, "../../..");
const BINARY = resolve(REPOSITORY, process.env.TAPPET ?? "target/debug/tappet");
/** For work on the page: serves `dist` as it is now, in place of the binary's copy. */
const BUNDLE = process.env.TAPPET_BUNDLE ? ["--bundle", resolve(import.meta.dirname, "../dist")] : [];

export class Studio {
  /** It has a parent of its own, so that a test can put a file just outside it. */
  readonly folder = join(mkdtempSync(join(tmpdir(), "tappet-studio-")), "rules");
  private readonly children: ChildProcess[] = [];
  address = "";
  log = "";

  constructor(readonly page: Page) {
    mkdirSync(this.folder);
  }

  write(path: string, text: string) {
    writeFileSync(join(this.folder, path), text);
  }

  read(path: string): string {
    return readFileSync(join(this.folder, path), "utf8");
  }

  copy(...paths: string[]) {
    for (const path of paths) copyFileSync(join(REPOSITORY, path), join(this.folder, basename(path)));
  }

  /** Runs a command to its end, and gives its output. */
  tappet(...command: string[]): string {
    return execFileSync(BINARY, command, { cwd: this.folder, encoding: "utf8", stdio: "pipe" });
  }

  spawn(...command: string[]) {
    const child = spawn(BINARY, command, { cwd: this.folder, stdio: ["ignore", "pipe", "pipe"] });
    this.children.push(child);
    // A full pipe would stop the child.
    child.stderr.on("data", (chunk) => (this.log += chunk));
    return child;
  }

  /** Starts a server on a free port, and gives the address that it prints. */
  async start(...command: string[]): Promise<string> {
    const child = this.spawn(...command, "--listen", "127.0.0.1:0");

    for await (const line of createInterface(child.stdout)) return line.trim();
    throw new Error(`tappet ${command[0]} ended before it listened: ${this.log}`);
  }

  async open(program: string, ...flags: string[]) {
    this.address = await this.start("studio", program, "--no-open", ...BUNDLE, ...flags);
    await this.page.goto(this.address);
    await this.checked();
  }

  async stop() {
    const running = this.children.filter((child) => child.exitCode === null && child.signalCode === null);
    await Promise.all(running.map((child) => child.kill() && once(child, "exit")));
  }

  get editor(): Locator {
    return this.page.getByRole("textbox", { name: "Program" });
  }

  get compiler(): Locator {
    return this.page.getByRole("status", { name: "Compiler" });
  }

  get dialog(): Locator {
    return this.page.getByRole("dialog");
  }

  button(name: string): Locator {
    return this.page.getByRole("button", { name, exact: true });
  }

  region(name: string): Locator {
    return this.page.getByRole("region", { name, exact: true });
  }

  /** Waits until the compiler has seen the text as it is now. */
  async checked() {
    await expect(this.compiler).toHaveAttribute("aria-busy", "false");
  }

  async show(tab: string) {
    await this.page.getByRole("tab", { name: tab, exact: true }).click();
  }

  /** Opens the debugger, and waits for the end of the run. */
  async debug() {
    await this.show("Debug");
    await expect(this.page.getByRole("status", { name: "Run" })).toHaveText(/events?$/, { timeout: 240_000 });
  }

  /** Fills in the open dialog by its labels, and submits it. */
  async submit(action: string, fields: Record<string, string> = {}) {
    for (const [label, value] of Object.entries(fields)) {
      const field = this.dialog.getByLabel(label, { exact: true });
      if (await field.evaluate((element) => element instanceof HTMLSelectElement)) await field.selectOption(value);
      else await field.fill(value);
    }
    await this.dialog.getByRole("button", { name: action, exact: true }).click();
    await expect(this.dialog).toBeHidden();
  }

  async retype(text: string) {
    await this.editor.focus();
    await this.page.keyboard.press("ControlOrMeta+A");
    await this.editor.evaluate((editor, pasted) => {
      const clipboardData = new DataTransfer();
      clipboardData.setData("text/plain", pasted);
      editor.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
    }, text);
    await this.checked();
  }

  async save(path: string): Promise<string> {
    await this.page.keyboard.press("ControlOrMeta+S");
    await expect(this.button("Saved")).toBeVisible();
    return this.read(path);
  }

  async drop(name: string, text: string) {
    const dataTransfer = await this.page.evaluateHandle(
      (file) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([file.text], file.name));
        return transfer;
      },
      { name, text },
    );
    await this.page.dispatchEvent("main", "drop", { dataTransfer });
  }
}

/** Any test also fails if the page throws, breaks its security policy, or asks another host for something. */
export const test = base.extend<{ studio: Studio }>({
  studio: async ({ page }, use, info) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
    page.on(
      "request",
      (request) => /^(blob:)?http:\/\/127\.0\.0\.1:/.test(request.url()) || faults.push(request.url()),
    );
    const studio = new Studio(page);
    await use(studio);
    await studio.stop();
    rmSync(dirname(studio.folder), { recursive: true });
    if (info.status !== "passed") console.error(studio.log);
    expect(faults).toEqual([]);
  },
});

export { expect };

// Opens the page in Chromium.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { skipUnless } from "../../support/needs.ts";

const folders = (process.env.PATH ?? "").split(delimiter);
const executablePath = ["google-chrome", "chromium", "chromium-browser"]
  .flatMap((name) => folders.map((folder) => join(folder, name)))
  .find(existsSync);

export const needsChromium = () => skipUnless(executablePath !== undefined, "Chromium on PATH");

export async function launchChromium(more = []) {
  const { chromium } = await import("playwright-core");
  const quiet = ["gpu", "quic", "background-networking", "component-update", "sync"].map((part) => `--disable-${part}`);
  const loopbackOnly = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
  return chromium.launch({ executablePath, args: [...quiet, loopbackOnly, "--no-first-run", ...more] });
}

/** Runs `use` on a new page, and fails if the page throws, breaks its policy or asks another origin for anything. */
export async function withPage(browser, url, use, options = {}) {
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"], ...options });
  const faults = [];
  try {
    const page = await context.newPage();
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /Content.Security|Trusted/i.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => request.url().startsWith(`${url}/`) || faults.push(request.url()));
    await page.goto(url);
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    await context.close();
  }
}

export const shows = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

export async function say(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

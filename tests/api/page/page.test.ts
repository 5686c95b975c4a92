// The web page, driven in Chromium against a scripted model.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, before, describe, test } from "node:test";
import { promisify } from "node:util";
import { ENDLESS } from "../../support/scripted-model.ts";
import { SLOW, startScripted, suiteServer } from "../../support/server.ts";
import { call, thought } from "../../support/template.ts";
import { launchChromium, needsChromium, withPage } from "./browser.ts";

const KEY = "open-sesame";
const MARKUP = '<img src=x onerror="alert(1)"><b>bold</b> &amp;';
const scripts = {
  plain: `${thought(`Hm. ${MARKUP}`)}Yes. ${MARKUP}`,
  calls: `${thought("Look.")}${call("get_weather", { city: MARKUP })}\n${call("get_weather", { city: "Oslo" })}`,
  afterTool: "Mild.",
  endless: ENDLESS,
};

const shows = (page, selector, text) => page.locator(selector, { hasText: text }).first().waitFor();

async function say(page, text) {
  await page.getByLabel("Message").fill(text);
  await page.keyboard.press("Enter");
}

async function enterKey(page) {
  await page.getByLabel("API key").fill(` ${KEY} `);
  await page.keyboard.press("Tab");
  await page.locator("#model option").waitFor({ state: "attached" });
}

describe("the page in Chromium", { skip: needsChromium() }, () => {
  const server = suiteServer(() => startScripted(scripts, ["--api-key", KEY], { contextLength: 65_536 }));
  let browser = null;
  before(async () => {
    browser = await launchChromium();
  }, SLOW);
  after(() => browser?.close(), SLOW);

  const pageTest = (name, use, options) =>
    test(name, SLOW, () => withPage(browser, server.url, (page) => enterKey(page).then(() => use(page)), options));

  test("asks for the key, and keeps what was typed", SLOW, () =>
    withPage(browser, server.url, async (page) => {
      await shows(page, "#problem", "needs its API key");
      await page.keyboard.type("Hello");
      await Promise.all([page.waitForResponse(/chat\/completions/), page.keyboard.press("Enter")]);
      await page.locator("article").first().waitFor({ state: "detached" });
      assert.equal(await page.getByLabel("Message").inputValue(), "Hello");
    }),
  );

  pageTest("shows reasoning apart, all as text, with the prompt and the events", async (page) => {
    await say(page, MARKUP);
    await shows(page, ".outcome", /^stop · \d+ tokens in/);
    assert.deepEqual(await page.locator(".text").allTextContents(), [MARKUP, `Hm. ${MARKUP}`, `Yes. ${MARKUP}`]);
    assert.equal(await page.locator(".reasoning .text").textContent(), `Hm. ${MARKUP}`);
    await shows(page, "#prompt-size", "tokens");
    const prompt = `<|im_start|>user\n${MARKUP}<|im_end|>\n<|im_start|>assistant\n`;
    assert.equal(await page.locator("#prompt").textContent(), prompt);
    assert.match(await page.locator("#events").textContent(), /^data: \{.*data: \[DONE\]\n\n$/s);
    assert.equal(await page.locator("main img, main b").count(), 0);
  });

  pageTest("runs a tool loop from the keyboard", async (page) => {
    await page.getByLabel("Example tools").press("Enter");
    await say(page, `Weather?${server.cue.calls}`);
    await page.locator(".results textarea:focus").waitFor();
    const cities = (await page.locator(".call pre").allTextContents()).map((text) => JSON.parse(text).city);
    assert.deepEqual(cities, [MARKUP, "Oslo"]);
    await page.keyboard.type("18 C");
    await page.keyboard.press("Tab");
    await page.keyboard.type("9 C\n");
    await shows(page, ".content", "Mild.");
    await shows(page, "#prompt", /Look\..*<tool_response>\s18 C.*<tool_response>\s9 C/s);
    assert.equal(await page.locator(".results").count(), 0);
  });

  pageTest("enforces the schema, and names an editor with broken JSON", async (page) => {
    await page.getByLabel("Answer schema").fill("{nope");
    await say(page, "Hi");
    await shows(page, "#problem", "Answer schema is not valid JSON");
    await page.getByLabel("Answer schema").fill('\uFEFF{"enum": ["only"]}\r\n');
    await page.getByLabel("Message").press("Enter");
    await shows(page, ".outcome", /^stop/);
    assert.equal(JSON.parse(await page.locator(".content").textContent()), "only");
    assert.equal(await page.locator("#problem").textContent(), "");
  });

  pageTest("copies a curl command that works, and leaves the key out", async (page) => {
    await say(page, "It's $(exit 1) `x` \\ !!");
    await shows(page, ".outcome", /^stop/);
    await page.getByRole("button", { name: "Copy as curl" }).click();
    await shows(page, "#copied", "Copied");
    const command = await page.evaluate(() => navigator.clipboard.readText());
    assert.ok(!command.includes(KEY));
    const env = { PATH: process.env.PATH, VLLM_API_KEY: KEY };
    assert.match((await promisify(execFile)("sh", ["-c", command], { env })).stdout, /"finish_reason":"stop"/);
  });

  pageTest("plots a running request, which Escape stops, and the chat goes on", async (page) => {
    await say(page, server.cue.endless);
    await shows(page, "figcaption", /Speed[1-9]\d* tokens\/s/);
    await shows(page, "figcaption", "1 running");
    await page.keyboard.press("Escape");
    await shows(page, ".outcome", "stopped");
    await shows(page, "figcaption", "0 running");
    assert.match(await page.locator("polyline").first().getAttribute("points"), /^([\d.e-]+,[\d.e-]+ ?){2,}$/);
    await say(page, server.cue.plain);
    await shows(page, ".outcome", /^stop ·/);
  });

  pageTest(
    "fits a narrow window in the dark",
    async (page) => {
      await say(page, "x".repeat(300));
      await shows(page, ".outcome", /^stop/);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 340);
      assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(21, 24, 28)");
    },
    { viewport: { width: 340, height: 700 }, colorScheme: "dark" },
  );
});

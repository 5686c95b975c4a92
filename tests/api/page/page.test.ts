// The web page, driven in Chromium against a scripted model.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, before, describe, test } from "node:test";
import { promisify } from "node:util";
import { scratchFiles } from "../../support/scratch.ts";
import { ENDLESS, scriptedModel } from "../../support/scripted-model.ts";
import {
  ONE_CPU_THREAD,
  SLOW,
  startPlumbline,
  startScripted,
  startServer,
  suiteServer,
  whenServing,
} from "../../support/server.ts";
import { call, thought } from "../../support/template.ts";
import { writeTinyBert } from "../../support/tiny-pooling-models.ts";
import { launchChromium, needsChromium, say, shows, withPage } from "./browser.ts";

const KEY = "open-sesame";
const MARKUP = '<img src=x onerror="alert(1)"><b>bold</b> &amp;';
const scripts = {
  plain: `${thought(`Hm. ${MARKUP}`)}Yes. ${MARKUP}`,
  calls: `${thought("Look.")}${call("get_weather", { city: MARKUP })}\n${call("get_weather", { city: "Oslo" })}`,
  afterTool: "Mild.",
  endless: ENDLESS,
};

const file = scratchFiles();

/** Waits until this many replies have ended well. */
const replies = (page, count) =>
  page
    .locator(".outcome", { hasText: /^stop ·/ })
    .nth(count - 1)
    .waitFor();

/** Whether its middle is on the screen, and not scrolled out of its box. */
const isInView = (locator) =>
  locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });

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

  test("says that a wrong key was refused, until the right one is typed", SLOW, () =>
    withPage(browser, server.url, async (page) => {
      await page.getByLabel("API key").fill("wrong");
      await shows(page, "#problem", "refused this API key");
      await page.getByLabel("API key").fill("ключ");
      await shows(page, "#problem", "cannot be sent");
      await page.getByLabel("API key").fill(KEY);
      await page.locator("#problem:empty").waitFor({ state: "attached" });
      assert.deepEqual(await page.locator("#model option").allTextContents(), ["test"]);
    }),
  );

  pageTest("moves to the new turn, though the reader had scrolled up", async (page) => {
    await say(page, "line\n".repeat(100));
    await replies(page, 1);
    await page.locator(".user").evaluate((element) => element.scrollIntoView());
    assert.equal(await isInView(page.locator(".outcome")), false);
    await say(page, "More");
    await replies(page, 2);
    assert.equal(await isInView(page.locator(".content").last()), true);
  });

  pageTest(
    "shows the reply on a phone, though the message box was at the top of the screen",
    async (page) => {
      await page.getByLabel("Message").fill("Hi");
      await page.getByLabel("Message").evaluate((element) => element.scrollIntoView());
      await page.keyboard.press("Enter");
      await replies(page, 1);
      assert.equal(await isInView(page.locator(".content")), true);
    },
    { viewport: { width: 360, height: 640 } },
  );

  pageTest("enforces a schema that is pasted in OpenAI's wrapping", async (page) => {
    const wrap = (word) => ({ name: "mine", strict: true, schema: { enum: [word] } });
    const pasted = {
      a: wrap("a"),
      b: { type: "json_schema", json_schema: wrap("b") },
      c: { type: "json_schema", ...wrap("c") },
      d: { enum: ["d"], schema: { enum: ["no"] } },
    };
    for (const [index, [word, json]] of Object.entries(pasted).entries()) {
      await page.getByLabel("Answer schema").fill(JSON.stringify(json));
      await say(page, "Hi");
      await replies(page, index + 1);
      assert.equal(JSON.parse(await page.locator(".content").last().textContent()), word);
    }
  });

  pageTest("takes an error away when its cause is mended, and no sooner", async (page) => {
    await page.getByLabel("Tools", { exact: true }).fill("[nope");
    await say(page, "Hi");
    await shows(page, "#problem", "Tools is not valid JSON");
    await page.getByLabel("Temperature").fill("1");
    await page.getByRole("button", { name: "Copy as curl" }).click();
    await shows(page, "#copied", "Mend the settings");
    await shows(page, "#problem", "Tools is not valid JSON");
    await page.getByLabel("Tools", { exact: true }).fill("[7]");
    await page.locator("#problem:empty").waitFor({ state: "attached" });
    await page.getByLabel("Message").press("Enter");
    await shows(page, "#problem", "tools");
    await page.getByLabel("Tools", { exact: true }).fill("");
    await page.locator("#problem:empty").waitFor({ state: "attached" });
  });

  pageTest("shows one request in all of the inspector's panes", async (page) => {
    const panes = async (words) => {
      await shows(page, "#prompt", words);
      const [which, curl, events] = await Promise.all(
        ["#which", "#curl", "#events"].map((id) => page.locator(id).textContent()),
      );
      return [which, curl.includes(words), new Set(events.match(/chatcmpl-[\w-]+/g)).size];
    };
    for (const [index, words] of ["First", "Second"].entries()) {
      await say(page, words);
      await replies(page, index + 1);
      assert.deepEqual(await panes(words), ["as it was sent", true, 1]);
    }
    await page.getByLabel("Message").fill("Third");
    assert.deepEqual(await panes("Third"), ["as it would be sent now", true, 0]);
    await page.getByLabel("Message").fill("");
    await shows(page, "#which", "as it was sent");
    assert.deepEqual(await panes("Second"), ["as it was sent", true, 1]);
    await page.getByLabel("System prompt").fill("Be brief.");
    assert.deepEqual(await panes("Be brief."), ["as it would be sent now", true, 0]);
  });

  pageTest("copies a setting that was changed a moment ago", async (page) => {
    await say(page, "Hi");
    await replies(page, 1);
    await page.evaluate(() => {
      const field = document.getElementById("temperature");
      field.value = "0.25";
      field.dispatchEvent(new Event("input", { bubbles: true }));
      document.getElementById("copy").click();
    });
    await shows(page, "#copied", "Copied");
    assert.match(await page.evaluate(() => navigator.clipboard.readText()), /"temperature":0.25/);
  });

  test("says that the server went away, and lists the models of the one that comes back", SLOW, async () => {
    const first = await startScripted(scripts, [], { contextLength: 65_536 });
    let second = null;
    try {
      await withPage(browser, first.url, async (page) => {
        await say(page, first.cue.endless);
        await shows(page, "#events", "data:");
        process.kill(first.pid, "SIGKILL");
        await shows(page, ".outcome", "failed");
        await shows(page, "#problem", /went away.*will reconnect/);
        const model = await scriptedModel(scripts);
        const words = ["serve", model.path, "--port", new URL(first.url).port, ...ONE_CPU_THREAD];
        second = await whenServing(startPlumbline([...words, "--served-model-name", "new", "newer"]));
        second.exited.then(model.remove);
        await page.locator("#problem:empty").waitFor({ state: "attached" });
        assert.deepEqual(await page.locator("#model option").allTextContents(), ["new", "newer"]);
        await page.getByRole("button", { name: "New chat" }).click();
        await say(page, "Hi");
        await replies(page, 1);

        await second.stop();
        const third = await scriptedModel(scripts);
        second = await whenServing(startPlumbline([...words.with(1, third.path), "--served-model-name", "last"]));
        second.exited.then(third.remove);
        await page.locator("#model option", { hasText: "last" }).waitFor({ state: "attached" });
        assert.equal(await page.locator("#model option").count(), 1);
      });
    } finally {
      await Promise.all([first.stop(), second?.stop()]);
    }
  });

  for (const [kind, scores, answer] of [
    ["an embedding model", false, /"embedding":\[/],
    ["a reranker", true, /"relevance_score":/],
  ]) {
    test(`says what ${kind} is for, with a command that works`, SLOW, async () => {
      const folder = writeTinyBert(file(kind), { scores });
      const pooler = await startServer(folder, [], { PLUMBLINE_CACHE: file("cache") });
      try {
        await withPage(browser, pooler.url, async (page) => {
          await page.locator("#model option").waitFor({ state: "attached" });
          await say(page, "Hi");
          for (const place of ["#problem", "#prompt"]) await shows(page, place, `test is ${kind}`);
          const [command] = /curl .*/s.exec(await page.locator("#problem").textContent());
          const env = { PATH: process.env.PATH };
          assert.match((await promisify(execFile)("sh", ["-c", command], { env })).stdout, answer);
        });
      } finally {
        await pooler.stop();
      }
    });
  }
});

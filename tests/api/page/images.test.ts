// Attaching images in the web page, in Chromium over a fake engine.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, before, describe, test } from "node:test";
import { promisify } from "node:util";
import { listen } from "../../../api/http/listen.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { seeingServer, shown, squarePng } from "../../support/seeing-server.ts";
import { SLOW, suiteServer } from "../../support/server.ts";
import { launchChromium, needsChromium, say, shows, withPage } from "./browser.ts";

const [SMALL, OTHER, LARGE] = [squarePng(1), squarePng(2), squarePng(3, 250)];
const MARKUP = "<b onclick=x>.png";

/** Pastes or drops files on the message box, as the browser would. Gives whether the page took the event for itself. */
const give = (page, type, files, texts = {}) =>
  page.getByLabel("Message").evaluate(
    (box, [type, files, texts]) => {
      const data = new DataTransfer();
      for (const [name, bytes] of files) data.items.add(new File([new Uint8Array(bytes)], name));
      for (const [kind, text] of Object.entries(texts)) data.setData(kind, text);
      const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
      return !box.dispatchEvent(type === "paste" ? new ClipboardEvent(type, init) : new DragEvent(type, init));
    },
    [type, Object.entries(files).map(([name, file]) => [name, [...file]]), texts],
  );

describe("images in the page", { skip: needsChromium() }, () => {
  const file = scratchFiles();
  const fake = seeingServer("Seen.", { media: { imageLimit: 3 } });
  const server = suiteServer(async () => {
    const { url, close } = await listen(fake.app, { host: "127.0.0.1", port: 0 });
    return { url, stop: close };
  });
  let browser = null;
  before(async () => {
    browser = await launchChromium();
  }, SLOW);
  after(() => browser?.close(), SLOW);

  const attachButton = (page) => page.getByRole("button", { name: "Attach image" });
  const pageTest = (name, use) =>
    test(name, SLOW, () =>
      withPage(browser, server.url, (page) =>
        attachButton(page)
          .waitFor()
          .then(() => use(page)),
      ),
    );
  const namesIn = (page, selector) =>
    page.locator(`${selector} [role=img]`).evaluateAll((all) => all.map((each) => each.ariaLabel));

  pageTest("are picked, dropped and removed, go in order, and stay in the conversation", async (page) => {
    assert.ok(await page.locator("#picker").isHidden());
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), attachButton(page).press("Enter")]);
    await chooser.setFiles([file("first.jpg", SMALL), file("wrong.png", LARGE)]);
    assert.ok(await give(page, "dragover", { [MARKUP]: OTHER }));
    assert.ok(await give(page, "drop", { [MARKUP]: OTHER }));
    await page.getByRole("button", { name: "Remove wrong.png" }).press("Enter");
    await page.keyboard.type("Which?\n");
    await shows(page, ".outcome", /^stop/);
    assert.ok(fake.lastPrompt().includes(`user\n${shown(SMALL)}|${shown(OTHER)}|Which?<`));
    assert.deepEqual([await namesIn(page, ".user"), await namesIn(page, "#attachments")], [["first.jpg", MARKUP], []]);
    const opacity = page
      .getByRole("img", { name: "first.jpg" })
      .evaluate((canvas) => canvas.getContext("2d").getImageData(9, 9, 1, 1).data[3]);
    assert.equal(await opacity, 255);
    await say(page, `${"<|image_pad|>".repeat(20)}${"[IMG]".repeat(9)}?`);
    await shows(page, "#prompt", "<|image_pad|>×20[IMG]×9?");
    await page.locator(".outcome", { hasText: /^stop/ }).nth(1).waitFor();
    assert.equal(fake.lastPrompt().match(/\[image /g).length, 2);

    // A refusal leaves the message as it was, so that it can be mended.
    await give(page, "drop", { "a.png": SMALL, "b.png": OTHER });
    await say(page, "More");
    await shows(page, "#problem", "At most 3 image(s)");
    assert.deepEqual(
      [await namesIn(page, "#attachments"), await page.getByLabel("Message").inputValue()],
      [["a.png", "b.png"], "More"],
    );
  });

  pageTest("a real paste needs no text, and its curl command is short to read and whole to run", async (page) => {
    await page.evaluate(async (base64) => {
      const blob = new Blob([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], { type: "image/png" });
      await navigator.clipboard.write([new ClipboardItem({ "image/png": blob })]);
    }, LARGE.toString("base64"));
    await page.getByLabel("Message").press("Control+V");
    await shows(page, "#prompt", /user\s\[image \d{6} \d+\]<\|im_end/);
    await page.keyboard.press("Enter");
    await shows(page, ".outcome", /^stop/);
    const [prompt, count] = [fake.lastPrompt(), fake.requests.length];
    assert.match(await page.locator("#curl").textContent(), /^.{1,600}…\d{6} more characters….{1,200}$/s);
    await page.getByRole("button", { name: "Copy as curl" }).click();
    await shows(page, "#copied", "Copied");
    const script = file("request.sh", await page.evaluate(() => navigator.clipboard.readText()));
    assert.match(
      (await promisify(execFile)("sh", [script], { env: { PATH: process.env.PATH } })).stdout,
      /"finish_reason":"stop"/,
    );
    assert.deepEqual([fake.lastPrompt(), fake.requests.length], [prompt, count + 1]);
  });

  pageTest("says why a file or a model will not do, and leaves copied text to the browser", async (page) => {
    assert.ok(!(await give(page, "paste", { "image.png": SMALL }, { "text/plain": "1\t2", "text/html": "<table>" })));
    for (const [name, bytes] of Object.entries({ "a.svg": Buffer.from("<svg/>"), "cut.png": SMALL.subarray(0, 20) })) {
      await give(page, "paste", { [name]: bytes });
      await shows(page, "#problem", `${name} is not a PNG, JPEG, WebP or GIF image, or is damaged.`);
    }
    await page.locator("#model").selectOption("blind");
    await attachButton(page).waitFor({ state: "hidden" });
    assert.ok(await give(page, "drop", { "a.png": SMALL }));
    await shows(page, "#problem", "blind reads no images. Choose test.");
    assert.deepEqual(await namesIn(page, "main"), []);
  });
});

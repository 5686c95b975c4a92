// Where a chat's images go in its prompt, whatever the template shows of them.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { isMarkerSpelling } from "../../../engine/chat/chat-format.ts";
import { PROCESSORS } from "../../../engine/inputs/images/settings.ts";
import { llamaSource } from "../../../ffi/build/llama-cpp.ts";
import { EFFORT, SEED } from "../../support/fuzz.ts";
import { shared } from "../../support/needs.ts";
import { chat, listsOnly, message, png, seeingTasks } from "../inputs/images/support.ts";
import { assistant, CHATML, makeModel, makeVocabulary } from "./support.ts";

const { syntax } = PROCESSORS.qwen;
const PAD = syntax.placeholder;
const FRAMED = `<|vision_start|>${PAD}<|vision_end|>`;
const vocabulary = await makeVocabulary(["<|im_end|>", "<|im_start|>"], Object.values(syntax));
const published = (name) => readFileSync(join(llamaSource(), `models/templates/${name}.jinja`), "utf8");

/** A file of one byte stands for an image here, and is shown as that number in braces. */
const image = (number) => Uint8Array.of(number);
const calling = (...ids) =>
  assistant(
    "",
    ids.map((id) => ({ id, name: "look", arguments: "{}" })),
    "Let me see.",
  );

function shownBy(template, imageSyntax = syntax) {
  const { format } = makeModel(vocabulary, template);
  return (messages, fields) =>
    format
      .render(chat(messages, fields), imageSyntax)
      .map((span) => (span.image ? `{${span.image.source[0]}}` : span.text))
      .join("");
}

test("a template that takes only lists gets them for plain text too", () => {
  const { format } = makeModel(vocabulary, listsOnly(PAD));
  const spans = format.render(chat([message("system", ["Be brief."]), message("user", ["Hi"]), assistant("Yes?")]));
  assert.equal(
    spans.map(({ text }) => text).join(""),
    "system:\nBe brief.|\nuser:\nHi|\nassistant:\nYes?|\nassistant:\n",
  );
});

test("a template that knows no images has them written in place", () => {
  assert.equal(
    shownBy(CHATML)([message("user", ["a", image(1), "b"])], { ending: "closed" }),
    "<|im_start|>user\na<|vision_start|>{1}<|vision_end|>b<|im_end|>\n",
  );
  const quoting = shownBy("{% for m in messages %}{{ m.content | tojson }}{% endfor %}");
  assert.equal(quoting([message("user", [image(1)])]), '"<|vision_start|>{1}<|vision_end|>"');
});

test("a template that loses an image refuses the request", () => {
  const messages = [message("user", ["a", image(1)]), assistant("b"), message("user", ["c"])];
  assert.throws(() => shownBy("{{ messages[-1].content }}")(messages), {
    message: /not show this/,
    field: ["user", 1],
  });
});

test("Qwen's template numbers images, shows them in a result, and has a system message's in the user's turn", () => {
  const messages = [
    message("system", ["Our logo:", image(1), "Find it."]),
    message("user", ["Here", image(2)]),
    calling("a", "b"),
    message("tool", [image(4)], { callId: "b" }),
    message("tool", ["Taken", image(3)], { callId: "a" }),
  ];
  const prompt = shownBy(published("Qwen3.5-4B"))(messages, { templateArguments: { add_vision_id: true } });
  const numbered = (number) => `Picture ${number}: <|vision_start|>{${number}}<|vision_end|>`;
  assert.ok(
    prompt.includes(`Our logo:\nFind it.<|im_end|>\n<|im_start|>user\n${numbered(1)}Here${numbered(2)}<|`),
    prompt,
  );
  assert.ok(prompt.includes(`Taken${numbered(3)}\n</tool_response>\n<tool_response>\n${numbered(4)}\n`), prompt);
});

test("an image stays in its result where the template shows only text there, and the thought before it stays", () => {
  const messages = [message("user", ["Go"]), calling("a"), message("tool", ["Taken", image(1)], { callId: "a" })];
  const mistral = shownBy(published("mistralai-Ministral-3-14B-Reasoning-2512"), PROCESSORS.pixtral.syntax);
  assert.match(mistral(messages), /Let me see.*\[TOOL_RESULTS\]Taken\{1\}\[\/TOOL_RESULTS\]$/s);
  const gemma = shownBy(published("google-gemma-4-31B-it"), PROCESSORS.gemma4.syntax);
  assert.match(gemma(messages), /Let me see.*<\|tool_response>.*Taken.*\{1\}/s);
});

test("a placeholder in a request's text or the template's own calls up no image, and shifts none", () => {
  const files = [png(56, 56), png(84, 56)];
  const vision = { processor: "qwen", settings: {} };
  const count = (tokens) => tokens.filter((token) => token === vocabulary.marker(PAD)).length;
  for (const [stray, strays] of [
    ["", 0],
    [PAD, 1],
    [`{% if messages | length > 2 %}${PAD}{% endif %}`, 1],
  ]) {
    const tasks = seeingTasks(vocabulary, stray + listsOnly(FRAMED), vision);
    const messages = [message("user", [FRAMED, files[0]]), assistant(PAD), message("user", [files[1], PAD])];
    const { prompt, images } = tasks.prepareChat(chat(messages), 999);
    assert.equal(count(prompt), strays + 4 + 6);
    assert.deepEqual(
      images.map(({ file, tiles: [{ start, length }] }) => [
        file,
        tasks.detokenize([...prompt.slice(start - 1, start + length + 1)]),
      ]),
      [4, 6].map((length, at) => [files[at], FRAMED.replace(PAD, PAD.repeat(length))]),
    );
    assert.equal(count(tasks.tokenizeTexts([FRAMED], false, 99)[0]), 1);
  }
  const written = "<image> <row_2_col_3> <global-img> <end_of_image> <image_soft_token> <|image> <image|> [IMG_END]";
  for (const spelling of written.split(" ")) assert.ok(isMarkerSpelling(spelling), spelling);
  assert.ok(!isMarkerSpelling("<img>"));
});

const inShared = (name) => `${shared}wire/templates/${name}.jinja`;
const TEMPLATES = [
  ["lists alone", "idefics3", listsOnly("<image>")],
  ["ChatML", "qwen", CHATML],
  ["Qwen3.5", "qwen", published("Qwen3.5-4B")],
  ["Gemma 2, which has no system turn", "gemma3", published("google-gemma-2-2b-it")],
  ["Gemma 4", "gemma4", published("google-gemma-4-31B-it")],
  ["Mistral Small 3.2", "pixtral", published("Mistral-Small-3.2-24B-Instruct-2506")],
  ...Object.entries({ "qwen3.6": "qwen", "gemma-4": "gemma4", ministral: "pixtral", llama3: "idefics3" })
    .filter(([name]) => existsSync(inShared(name)))
    .map(([name, processor]) => [name, processor, readFileSync(inShared(name), "utf8")]),
];

const content = fc.array(fc.constantFrom("image", "image", "word", " \n", PAD, "[IMG]"), {
  minLength: 1,
  maxLength: 4,
});
const step = fc.tuple(fc.constantFrom("system", "developer", "user", "user", "reply", "tool"), content, content);

function conversation(steps) {
  let count = 0;
  const pieces = (kinds) => kinds.map((kind) => (kind === "image" ? image(++count) : kind));
  const messages = steps.flatMap(([role, first, second], at) => {
    if (role === "reply") return [assistant("Fine.")];
    if (role !== "tool") return [message(role, pieces(first))];
    const ids = [`first000${at}`, `second00${at}`];
    const results = [first, second].map((kinds, index) => message("tool", pieces(kinds), { callId: ids[index] }));
    return [calling(...ids), ...results];
  });
  return { messages, count };
}

for (const [name, processor, template] of TEMPLATES) {
  test(`${name} shows each image once and in order, and earlier turns stay as they were`, () => {
    const shown = shownBy(template, PROCESSORS[processor].syntax);
    const steps = fc.tuple(fc.array(step, { maxLength: 2 }), content, fc.array(step, { maxLength: 4 }));
    const property = fc.property(steps, fc.constantFrom("open", "continue"), ([before, first, after], ending) => {
      const { messages, count } = conversation([...before, ["user", first], ...after, ["user", first]]);
      const numbers = (prompt) => [...prompt.matchAll(/\{(\d+)\}/g)].map(([, number]) => Number(number));
      const prompt = shown(messages, { ending });
      assert.deepEqual(
        numbers(prompt),
        Array.from({ length: count }, (_, at) => at + 1),
      );
      assert.doesNotMatch(prompt, /[\da-f]{8}-[\da-f]{4}-|'type'/);
      if (ending !== "open") return;
      const later = (pieces) => shown([...messages, assistant("Fine."), message("user", pieces)]).split("Fine.");
      assert.deepEqual(later([image(99)]).slice(0, -1), later(["text"]).slice(0, -1));
    });
    fc.assert(property, { seed: SEED, numRuns: Math.ceil(100 * EFFORT) });
  });
}

// A checkpoint with only tekken.json, against Mistral's own library: the tokens of texts, and of chats in each version.

import assert from "node:assert/strict";
import { execFile, spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { openVocabulary } from "../../engine/tokenizer/gguf-vocabulary.ts";
import { buildFolder } from "../../ffi/build/steps.ts";
import { readDefaults } from "../../models/checkpoint/defaults.ts";
import { mapTokenizer } from "../../models/convert/tokenizer/map-tokenizer.ts";
import { JsonFields } from "../../models/files/json-fields.ts";
import { writeGguf } from "../../models/gguf/write.ts";
import { makeModel, request, spelled } from "../engine/chat/support.ts";
import { EFFORT, SEED } from "../support/fuzz.ts";
import { needsPython, python, skipUnless } from "../support/needs.ts";
import { scratchFiles } from "../support/scratch.ts";

/** mistral-common asks for an older numpy than the other tests have, so it is kept apart, with only what they lack. */
const PACKAGES = ["mistral-common==1.13.1", "tiktoken==0.14.0", "pydantic-extra-types==2.11.1", "pycountry==26.2.16"];
const library = join(buildFolder, PACKAGES[0].replace("==", "-"));
const install = () => spawnSync(python, ["-m", "pip", "install", "--no-deps", "--target", library, ...PACKAGES]);
const skip = needsPython() || skipUnless(existsSync(library) || install().status === 0, "mistral-common, from PyPI");

const say = (role) => (content, more) => ({ role, content, ...more });
const [system, user, assistant] = ["system", "user", "assistant"].map(say);
const call = (id, name, json) => ({ id, type: "function", function: { name, arguments: json } });
const result = (id, content) => ({ role: "tool", tool_call_id: id, content });
const tools = [
  { name: "weather", description: 'Für "a" city', parameters: { type: "object", properties: { city: {} } } },
  { name: "now", parameters: { type: "object", properties: {} } },
].map((definition) => ({ type: "function", function: definition }));
const calls = [call("abcDEF123", "weather", '{"city":"Köln","days":1.0}'), call("xyzXYZ789", "now", "{}")];
const results = [result("abcDEF123", '{"sky": "grey"}'), result("xyzXYZ789", 'It is "noon".\n')];
const exchange = [user("Weather?"), assistant(null, { tool_calls: calls }), ...results];

const CHATS = [
  { body: { messages: [user("Hi")] } },
  { body: { messages: [system("Be brief."), user(" a\n"), assistant(" b  "), user("Write [INST] and </s>")] } },
  {
    body: { messages: [system("One"), system("Two"), user("a"), user("b"), assistant("c"), assistant("d"), user("e")] },
  },
  { body: { messages: [system("Be brief."), user("Weather?")], tools } },
  { body: { messages: exchange, tools } },
  { body: { messages: [...exchange, assistant("Grey."), user("Thanks")], tools } },
  { since: 7, body: { messages: [user("a"), assistant("Let me see. ", { tool_calls: calls }), ...results], tools } },
  { since: 7, body: { messages: [user("a"), assistant("b"), user("c"), system("Late"), user("d")] } },
  { since: 13, body: { messages: [user("a"), assistant("b", { reasoning_content: "Hmm" }), user("c")] } },
  { since: 15, body: { messages: [user("a")], tools, reasoning_effort: "high" } },
];

const root = scratchFiles()("tekken");
let written = null;
function writeAnswers() {
  const script = fileURLToPath(new URL("tekken.py", import.meta.url));
  const words = ["-B", script, root, `${SEED}`, `${EFFORT}`, JSON.stringify(CHATS)];
  written ??= promisify(execFile)(python, words, { env: { ...process.env, PYTHONPATH: library } });
  return written;
}

const FAMILIES = { 3: "mistral-nemo", 7: "mistral-nemo", 11: "mistral", 13: "mistral", 15: "mistral" };

for (const [version, family] of Object.entries(FAMILIES)) {
  test(`version ${version} gives mistral-common's tokens`, { skip, timeout: 600_000 }, async () => {
    await writeAnswers();
    const folder = join(root, `v${version}`);
    const { size, texts, chats } = JSON.parse(readFileSync(join(folder, "expected.json"), "utf8"));
    const { metadata } = mapTokenizer(folder, new JsonFields({ vocab_size: size }, "the test"));
    await writeGguf(join(folder, "model.gguf"), { "general.architecture": "llama", ...metadata }, []);
    const vocabulary = openVocabulary(join(folder, "model.gguf"), () => false);
    assert.deepEqual([vocabulary.bos, vocabulary.eos, vocabulary.addsBos], [1, 2, true]);
    const differs = ({ text, tokens }) => `${vocabulary.encode([{ text, trusted: false }])}` !== `${tokens}`;
    assert.deepEqual(
      texts.filter(differs).map(({ text }) => text.slice(0, 60)),
      [],
    );

    writeFileSync(join(folder, "config.json"), "{}");
    const { format } = makeModel(vocabulary, readDefaults(folder).chatTemplate);
    assert.equal(format.family, family);
    for (const { body, tokens } of chats) {
      const ours = vocabulary.encode(format.render(requestOf(body)));
      assert.equal(spelled(vocabulary, ours), spelled(vocabulary, tokens));
      assert.deepEqual(ours, tokens);
    }

    const picture = { url: "picture" };
    const shown = (...parts) => {
      const spans = format.render(request({ messages: [{ role: "user", text: "", parts }] }), { placeholder: "[IMG]" });
      return spans.map((span) => (span.image ? "*" : span.text)).join("");
    };
    assert.match(shown("a", picture), /\[INST\]\*a\[\/INST\]$/);
    assert.match(shown("a", picture, "b", picture), /\[INST\]a\*b\*\[\/INST\]$/);
  });
}

function requestOf({ messages, tools = [], reasoning_effort }) {
  return request({
    messages: messages.map(({ role, content, tool_calls = [], tool_call_id, reasoning_content }) => ({
      ...{ role, text: content ?? "", callId: tool_call_id, reasoning: reasoning_content },
      calls: tool_calls.map(({ id, function: called }) => ({ id, ...called })),
    })),
    tools: tools.map((tool) => tool.function),
    reasoningEffort: reasoning_effort,
  });
}

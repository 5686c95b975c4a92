// Which tokens end a reply, and which are control tokens: what the model's files say, and not libllama's guesses.

import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, test } from "node:test";
import { isMarkerSpelling } from "../../../engine/chat/chat-format.ts";
import { openVocabulary } from "../../../engine/tokenizer/gguf-vocabulary.ts";
import { llamaSource } from "../../../ffi/build/llama-cpp.ts";
import { TURN } from "../../support/scripted-model.ts";
import { SLOW, startScripted, suiteServer } from "../../support/server.ts";
import { COMPLETIONS, chatBothWays, postJson, user } from "../../support/wire.ts";

const open = (name, defaults) =>
  openVocabulary(join(llamaSource(), `models/ggml-vocab-${name}.gguf`), isMarkerSpelling, defaults);
const endsOf = (vocabulary) => vocabulary.ends.map((token) => Buffer.from(vocabulary.bytes(token)).toString());

test("a GGUF file ends a reply at the end of a text, and at the end of a turn that its template writes", SLOW, () => {
  assert.deepEqual(endsOf(open("qwen35")), ["<|endoftext|>", "<|im_end|>"]);
  assert.deepEqual(endsOf(open("phi-3")), ["<|endoftext|>", "<|end|>"]);
  assert.deepEqual(endsOf(open("llama-spm")), ["</s>"]);
});

test("a checkpoint's own list leaves nothing to guess", SLOW, () => {
  const { eos } = open("qwen35");
  assert.deepEqual(open("qwen35", { endTokens: [eos], chatTemplate: "" }).ends, [eos]);
});

describe("added tokens that libllama takes for ends", () => {
  const scripts = { separator: "one<|file_sep|>two", html: "a <s>b</s> c", pad: "one<|fim_pad|>two" };
  const options = { tags: ["<|file_sep|>", "</s>"], controls: ["<|fim_pad|>"] };
  const server = suiteServer(() => startScripted(scripts, [], options));

  for (const [name, text] of Object.entries({ ...scripts, pad: "onetwo" })) {
    test(`${scripts[name]} is written to its end`, SLOW, async () => {
      const { message, finish_reason } = await chatBothWays(server, {
        messages: [user(server.cue[name])],
        temperature: 0,
      });
      assert.deepEqual([message.content, finish_reason], [text, "stop"]);
      const raw = await postJson(server, COMPLETIONS, { prompt: server.cue[name] + TURN, temperature: 0 });
      assert.equal(raw.choices[0].text, text);
    });
  }

  test("</s> is one token in a message, as it is in Transformers", SLOW, async () => {
    const count = async (text) => (await postJson(server, "/tokenize", { messages: [user(text)] })).count;
    assert.equal(await count("a</s>b"), await count("a-b"));
  });
});

// Thought markers that are worked out from a template with no family.

import assert from "node:assert/strict";
import { it } from "node:test";
import { CHATML, makeModel, makeVocabulary, parse, tokensOf } from "./support.ts";

const vocabulary = await makeVocabulary(["<|im_end|>", "<|im_start|>"], ["<|muse|>", "<|speak|>"]);

function replyTo(template, said, templateArguments = {}) {
  const { parser } = makeModel(vocabulary, template).prepare({ templateArguments });
  const { reasoning, text } = parse(vocabulary, parser, tokensOf(vocabulary, said));
  return [reasoning, text];
}

it("finds the markers from how the template writes a past thought", () => {
  const past = "{% if m.reasoning_content %}<|muse|>\n{{ m.reasoning_content }}<|speak|>\n{% endif %}{{ m.content }}";
  const template = CHATML.replace("{{ m.content }}", past.replaceAll("\n", '{{ "\\n" }}'));
  assert.deepEqual(replyTo(template, "<|muse|>\nPlan.<|speak|>\nHello."), ["Plan.", "Hello."]);
  const opened = template.replace("{{ prefill }}", "<|muse|>");
  assert.deepEqual(replyTo(opened, "Plan.<|speak|>\nHello."), ["Plan.", "Hello."]);
});

it("finds a pair of tags that are named for a thought, where past thoughts are dropped", () => {
  for (const [open, close] of [
    ["<acme:think>", "</acme:think>"],
    ["◁think▷", "◁/think▷"],
    ["<|begin_of_thought|>", "<|end_of_thought|>"],
  ]) {
    assert.deepEqual(replyTo(`{# ${open} ${close} #}${CHATML}`, `${open}Plan.${close}Hello.`), ["Plan.", "Hello."]);
  }
});

it("finds none in a template that has none", () => {
  assert.deepEqual(replyTo(`{# <b> </b> #}${CHATML}`, "<b>Plan.</b>Hello."), ["", "<b>Plan.</b>Hello."]);
});

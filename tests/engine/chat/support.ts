// Small real vocabularies, and ways to parse a reply and to walk a grammar's masks.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createChatFormat, createParser } from "../../../engine/chat/chat-format.ts";
import { tagsOf } from "../../../engine/chat/syntax.ts";
import { Refusal } from "../../../engine/refusal.ts";
import { openVocabulary } from "../../../engine/tokenizer/gguf-vocabulary.ts";
import { Matcher } from "../../../ffi/matcher.ts";
import { writeGguf } from "../../../models/gguf/write.ts";

export const SLOW = { timeout: 120_000 };
export const SEED = Number(process.env.PLUMBLINE_SEED ?? 20261225);
/** Multiplies the number of runs of each property. */
export const EFFORT = Number(process.env.PLUMBLINE_EFFORT ?? 1);
export const runs = (count) => ({ seed: SEED, numRuns: Math.ceil(count * EFFORT) });

/** Whether to spell a family's tags as text, in each vocabulary to try. A low effort tries only tags that are tokens. */
export const spellingsOf = (family) => (family.channels || EFFORT < 1 ? [false] : [false, true]);

/** Ordinary tokens that straddle markup, as a real vocabulary's do. Only output can hold them. */
const WORDS = [
  '{"',
  '":',
  '": "',
  '"}',
  '"}}',
  '", "',
  "}\n",
  ">\n",
  "\n\n",
  "\n</",
  "><",
  "name",
  "tool",
  "_call",
  " to",
];
const utf8 = new TextEncoder();

/** A real vocabulary of the 256 bytes, a few longer tokens and some markers. The first control token ends a turn. */
export async function makeVocabulary(controls, plain = []) {
  // GPT-2's alphabet moves the bytes that do not print up past 255.
  const moved = [...Array(256).keys()].filter((byte) => !/[!-~¡-¬®-ÿ]/.test(String.fromCharCode(byte)));
  const bytes = [...Array(256).keys()].map((byte) =>
    String.fromCharCode(moved.includes(byte) ? 256 + moved.indexOf(byte) : byte),
  );
  const words = WORDS.map((word) => [...utf8.encode(word)].map((byte) => bytes[byte]).join(""));
  const kinds = [...bytes, ...words]
    .map(() => 1)
    .concat(
      controls.map(() => 3),
      plain.map(() => 4),
    );
  const folder = mkdtempSync(join(tmpdir(), "plumbline-vocabulary-"));
  try {
    const path = join(folder, "vocabulary.gguf");
    const first = bytes.length + words.length;
    const metadata = {
      "general.architecture": "llama",
      "tokenizer.ggml.model": "gpt2",
      "tokenizer.ggml.pre": "qwen2",
      "tokenizer.ggml.tokens": [...bytes, ...words, ...controls, ...plain],
      "tokenizer.ggml.token_type": Int32Array.from(kinds),
      "tokenizer.ggml.merges": [],
      "tokenizer.ggml.bos_token_id": { u32: first + controls.length - 1 },
      "tokenizer.ggml.eos_token_id": { u32: first },
    };
    await writeGguf(path, metadata, []);
    return openVocabulary(path, () => true);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export const CHATML =
  "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}" +
  "{% if add_generation_prompt %}<|im_start|>assistant\n{{ prefill }}{% endif %}";

export function makeModel(vocabulary, template, options = {}) {
  const format = createChatFormat({
    template,
    vocabulary,
    defaultTemplateArguments: {},
    toolStrictLevel: "auto",
    checkGrammar: (lark) => vocabulary.checkGrammar(lark),
    ...options,
  });
  return { vocabulary, format, prepare: (fields) => structuredClone(format.prepare(request(fields))) };
}

/** A family's tags, less the XML that is plain text in the real vocabularies. */
export const tokenTags = (family) =>
  tagsOf(family).filter((tag) => !/^<\/(function|param|parameter|invoke)>$/.test(tag));

/** A model of a family, with the least template that is taken for it. With `asText`, none of its tags is a token. */
export async function familyModel(family, { asText = false, suffix = "" } = {}) {
  const ends = ["<|im_end|>", "<|im_start|>", ...(family.ends ?? [])];
  const tags = tokenTags(family);
  const markers = asText ? [] : tags;
  const vocabulary = await makeVocabulary([...new Set(ends)], [...new Set(markers).difference(new Set(ends))]);
  const signs = `{# ${family.signs.join(" ")} ${family.thought?.close ?? ""} #}`;
  return makeModel(vocabulary, signs + CHATML.replace("{{ prefill }}", suffix));
}

export const user = (text) => ({ role: "user", text });
export const assistant = (text, calls = [], reasoning = undefined) => ({ role: "assistant", text, calls, reasoning });
export const AUTO = { mode: "auto", parallel: true };
export const REQUIRED = { mode: "required", parallel: true };

export function request(fields = {}) {
  return { messages: [user("Hi")], tools: [], toolChoice: AUTO, templateArguments: {}, ending: "open", ...fields };
}

/** The tokens of a model's output. A `¦` is dropped, so that `</¦think>` is spelled out in ordinary tokens. */
export function tokensOf(vocabulary, said) {
  return said.split("¦").flatMap((text) => vocabulary.encode([{ text, trusted: true }]));
}

/** The same bytes, with the longer tokens wherever they fit. */
export function regrouped(tokens) {
  const result = [];
  for (let at = 0; at < tokens.length; ) {
    const word = WORDS.findLastIndex((text) => utf8.encode(text).every((byte, offset) => tokens[at + offset] === byte));
    result.push(word < 0 ? tokens[at] : 256 + word);
    at += word < 0 ? 1 : WORDS[word].length;
  }
  return result;
}

/** Folds what the parser makes of some tokens. A call is `[name, arguments as text]`. */
export function parse(vocabulary, setup, tokens, cut = false) {
  const parser = createParser(setup, vocabulary);
  const bytes = { text: [], reasoning: [] };
  const calls = [];
  for (const piece of [...tokens.flatMap((token) => parser.push(token)), ...parser.end(cut)]) {
    if (piece.kind === "call") calls.push([piece.name, []]);
    else (piece.kind === "arguments" ? calls.at(-1)[1] : bytes[piece.kind]).push(...piece.bytes);
  }
  // A character that a cut has split is left out, so that a cut reply can be compared with the whole one.
  const decode = (list) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(list), { stream: cut });
  return {
    reasoning: decode(bytes.reasoning),
    text: decode(bytes.text),
    calls: calls.map(([name, list]) => [name, decode(list)]),
  };
}

export const withParsedArguments = (reply) => ({
  ...reply,
  calls: reply.calls.map(([name, text]) => [name, JSON.parse(text)]),
});

function walk(vocabulary, grammar, choose) {
  const matcher = Matcher.compile(vocabulary.tokenizer, grammar);
  try {
    for (const tokens = []; ; ) {
      matcher.wait();
      const bits = matcher.maskBits(vocabulary.size);
      const allows = (token) => (bits[token >> 5] & (1 << token)) !== 0 && !vocabulary.ends.includes(token);
      const token = choose(tokens, allows, matcher.accepting);
      if (token === undefined) return { tokens, isWhole: matcher.accepting };
      tokens.push(token);
      matcher.consume(token);
      matcher.startMask();
    }
  } finally {
    matcher.free();
  }
}

/** Whether the masks let a model write these tokens and then stop. */
export function admits(vocabulary, grammar, tokens) {
  const matcher = Matcher.compile(vocabulary.tokenizer, grammar);
  try {
    matcher.wait();
    if (matcher.admits(tokens) < tokens.length) return false;
    for (const token of tokens) matcher.consume(token);
    matcher.startMask();
    matcher.wait();
    return matcher.accepting;
  } finally {
    matcher.free();
  }
}

/**
 * Plays a model that has no idea what it is doing: it picks any token that the mask allows, with a taste for
 * punctuation and markers so that it gets somewhere. `hint` is markup that it sometimes tries to copy from.
 */
export function babble(vocabulary, grammar, seed, hint = []) {
  let state = seed >>> 0;
  const random = (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
  const all = Array.from({ length: vocabulary.size }, (_, token) => token);
  const favourites = [...utf8.encode('"""}}]],:>{[\n'), ...all.slice(256)];
  let copying = [];
  return walk(vocabulary, grammar, (tokens, allows, mayStop) => {
    const allowed = all.filter(allows);
    assert.ok(allowed.length > 0 || mayStop, `a dead end after ${JSON.stringify(spelled(vocabulary, tokens))}`);
    if (allowed.length === 0 || tokens.length > 600 || (mayStop && random(12) === 0)) return undefined;
    if (!allows(copying[0]) || copying.length === 0) copying = random(5) === 0 ? hint.slice(random(hint.length)) : [];
    if (copying.length > 0 && allows(copying[0])) return copying.shift();
    const liked = random(3) > 0 ? favourites.filter(allows) : [];
    return liked.length > 0 && (liked.length > 1 || random(2) > 0)
      ? liked[random(liked.length)]
      : allowed[random(allowed.length)];
  });
}

export function spelled(vocabulary, tokens) {
  const bytes = tokens.flatMap((token) => [...vocabulary.bytes(token)]);
  return new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(bytes));
}

/** Asserts a Refusal whose message matches, and gives its field. */
export function refusal(action, pattern) {
  try {
    action();
  } catch (error) {
    assert.ok(error instanceof Refusal, String(error?.stack));
    assert.match(error.message, pattern);
    return error.field;
  }
  assert.fail(`not refused: ${pattern}`);
}

// The models, image sizes, settings and chats on which image processing is compared with Transformers'.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { llamaSource } from "../../ffi/build/llama-cpp.ts";
import { listsOnly } from "../engine/inputs/images/support.ts";
import { EFFORT, SEED } from "../support/fuzz.ts";
import { shared } from "../support/needs.ts";

const whole = (min, max) => fc.noBias(fc.integer({ min, max }));
const some = (fields) => fc.record(fields, { requiredKeys: [] });
/** Multiples of 14 and 16 are on a grid or half way between two, where rounding decides. */
const side = fc.oneof(
  whole(1, 40),
  whole(1, 700),
  whole(1, 4200),
  whole(1, 150).map((count) => 14 * count),
  whole(1, 150).map((count) => 16 * count),
);

const ARGUMENTS = {
  idefics3: some({ do_image_splitting: fc.boolean(), size: fc.record({ longest_edge: whole(30, 4096) }) }),
  qwen: fc.oneof(
    some({ min_pixels: whole(1, 100_000), max_pixels: whole(1000, 4_000_000) }),
    fc.record({ size: fc.record({ shortest_edge: whole(1, 100_000), longest_edge: whole(1000, 4_000_000) }) }),
  ),
  gemma3: some({
    pan_and_scan_min_crop_size: whole(16, 300),
    pan_and_scan_max_num_crops: whole(1, 6),
    pan_and_scan_min_ratio_to_activate: fc.constantFrom(1.01, 1.5, 2.5),
  }).map((rest) => ({ do_pan_and_scan: true, ...rest })),
  gemma4: fc.record({ max_soft_tokens: fc.constantFrom(70, 140, 280, 560, 1120) }),
  pixtral: fc.record({
    size: fc.oneof(
      fc.record({ longest_edge: whole(30, 3000) }),
      fc.record({ width: whole(30, 999), height: whole(30, 999) }),
    ),
  }),
};

const published = (...paths) => paths.filter(existsSync).map((path) => readFileSync(path, "utf8"));
const inLlama = (name) => join(llamaSource(), `models/templates/${name}.jinja`);
const inShared = (name) => `${shared}wire/templates/${name}.jinja`;

/** `settings` are the image processor's and `outer` the processor's. Pixels are compared under `cheap`. */
const MODELS = {
  smolvlm: {
    processor: "idefics3",
    hub: "HuggingFaceTB/SmolVLM-256M-Instruct",
    templates: [null],
    cheap: [{ size: { longest_edge: 700 } }],
    roles: ["system"],
  },
  idefics3: {
    processor: "idefics3",
    templates: [listsOnly("<image>")],
    cheap: [
      { size: { longest_edge: 500 } },
      { size: { longest_edge: 200 } },
      { size: { width: 90, height: 400 } },
      { do_image_splitting: false, do_resize: false },
    ],
    roles: ["system"],
  },
  "qwen's defaults": { processor: "qwen", cheap: [{}, { max_pixels: 9000, resample: 2 }] },
  "qwen2.5-vl": { processor: "qwen", settings: { min_pixels: 3136, max_pixels: 12845056 } },
  "qwen3.5": {
    processor: "qwen",
    settings: { size: { shortest_edge: 65536, longest_edge: 16777216 }, patch_size: 16 },
    templates: published(inLlama("Qwen3.5-4B"), inShared("qwen3.6")),
    cheap: [{}],
    roles: ["tool"],
  },
  "gemma3's defaults": { processor: "gemma3", cheap: [{}, { do_pan_and_scan: true, pan_and_scan_min_crop_size: 40 }] },
  gemma3: {
    processor: "gemma3",
    settings: { size: { height: 896, width: 896 }, resample: 2, do_pan_and_scan: null },
    outer: { image_seq_length: 256 },
    templates: [listsOnly("<start_of_image>")],
    chatArguments: { do_pan_and_scan: true },
  },
  gemma4: {
    processor: "gemma4",
    templates: published(inLlama("google-gemma-4-31B-it"), inShared("gemma-4")),
    cheap: [{ max_soft_tokens: 70 }],
  },
  pixtral: { processor: "pixtral", cheap: [{}, { size: { longest_edge: 100 } }] },
  mistral3: {
    processor: "pixtral",
    settings: { size: { longest_edge: 1540 }, patch_size: 14 },
    outer: { patch_size: 14, spatial_merge_size: 2 },
    templates: published(inLlama("mistralai-Ministral-3-14B-Reasoning-2512"), inShared("ministral")),
    cheap: [{}],
  },
};

const [WIDE, TALL, SMALL] = [
  [900, 300],
  [333, 777],
  [50, 40],
];
export const CALLS = [{ id: "abcdefghi", name: "look", arguments: '{"at": "screen"}' }];

/** Each turn is a role and its texts and image sizes. `needs` is a role in which the template must show images. */
const CHATS = [
  { turns: [["user", WIDE, "What is this?"]] },
  { turns: [["user", "What is this?", SMALL]] },
  { turns: [["user", "First\n", WIDE, "\nthen \n\n", TALL, SMALL, "\n\n\n and so on "]] },
  {
    turns: [
      ["user", SMALL],
      ["assistant", "A square."],
      ["user", TALL, "And this?"],
    ],
  },
  {
    turns: [
      ["user", SMALL, "Say."],
      ["assistant", "It is"],
    ],
    ending: "continue",
  },
  {
    turns: [
      ["system", "Our logo: ", SMALL],
      ["user", TALL, "Is it here?"],
    ],
    needs: "system",
  },
  { turns: [["user", "Look."], ["call"], ["tool", "Taken.", WIDE]], needs: "tool" },
];

const isSize = Array.isArray;

function inTransformers([role, ...pieces]) {
  if (role === "call") {
    const calls = CALLS.map(({ name, arguments: text }) => ({ function: { name, arguments: JSON.parse(text) } }));
    return { role: "assistant", content: "", tool_calls: calls };
  }
  return { role, content: pieces.map((piece) => (isSize(piece) ? { type: "image" } : { type: "text", text: piece })) };
}

function casesOf({ settings = {}, outer = {}, templates = [], cheap = [], roles = [], ...model }, index) {
  const random = fc.record({
    size: fc.tuple(side, side),
    arguments: fc.oneof(fc.constant({}), ARGUMENTS[model.processor]),
  });
  const images = [
    ...cheap.flatMap((each) =>
      [
        [211, 97],
        [64, 131],
      ].map((size) => ({ size, arguments: each, pixels: true })),
    ),
    ...fc.sample(random, { seed: SEED + index, numRuns: Math.ceil(60 * EFFORT) }),
  ];
  const suited = CHATS.filter(({ needs }) => !needs || roles.includes(needs));
  const chats = templates.flatMap((template) =>
    suited.map(({ turns, ending = "open" }) => ({
      template,
      turns,
      ending,
      arguments: model.chatArguments ?? {},
      messages: turns.map(inTransformers),
      sizes: turns.flatMap((turn) => turn.filter(isSize)),
    })),
  );
  return { ...model, settings, outer, images, chats };
}

export const CASES = Object.entries(MODELS).map(([name, model], index) => [name, casesOf(model, index)]);

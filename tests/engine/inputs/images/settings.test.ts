// The settings of image processors, and the tiles of images of any shape.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { layOut, PROCESSORS, withSettings } from "../../../../engine/inputs/images/settings.ts";
import { byteVocabulary } from "../../../support/byte-vocabulary.ts";
import { EFFORT, SEED } from "../../../support/fuzz.ts";
import { chat, listsOnly, message, png, seeingTasks } from "./support.ts";

function tilesOf(processor, size, settings, ...layers) {
  const vision = [{}, ...layers].reduce((sum, layer) => withSettings(sum, layer, assert.fail), { processor, settings });
  return layOut(vision, size).filter((piece) => typeof piece !== "string");
}
const sizeOf = (...words) => tilesOf(...words)[0].cuts[0].size;

test("a later layer wins, however each spells a setting", () => {
  const [photo, small, large] = [[2800, 2800], 280 ** 2, 560 ** 2];
  const spellings = [
    (most) => ({ max_pixels: most }),
    (most) => ({ size: { longest_edge: most } }),
    (most) => ({ size: { max_pixels: most } }),
    (most) => ({ images_kwargs: { max_pixels: most }, fps: 2, min_pixels: null }),
  ];
  for (const [first, second] of spellings.flatMap((one) => spellings.map((other) => [one, other]))) {
    assert.deepEqual(sizeOf("qwen", photo, first(large), second(small)), [280, 280]);
    assert.deepEqual(sizeOf("qwen", photo, {}, first(small), second(large), {}), [560, 560]);
  }
  assert.deepEqual(sizeOf("qwen", photo, { max_pixels: small, size: { longest_edge: large } }), [280, 280]);
  const [edge, exact] = [{ size: { longest_edge: 100 } }, { size: { width: 70, height: 90 } }];
  assert.deepEqual(sizeOf("smolvlm", photo, edge, exact, {}), [70, 90]);
  assert.deepEqual(sizeOf("smolvlm", photo, exact, edge, {}), [100, 100]);
  assert.deepEqual(sizeOf("pixtral", photo, { patch_size: { width: 14, height: 14 } }, edge), [112, 112]);
});

test("without do_resize, an image that suits the tower keeps its size", () => {
  assert.deepEqual(sizeOf("qwen", [28, 28], {}, { do_resize: false }), [28, 28]);
  assert.deepEqual(sizeOf("gemma4", [96, 48], {}, { do_resize: false }), [96, 48]);
  assert.deepEqual(sizeOf("pixtral", [2048, 16], {}, { do_resize: false }), [2048, 16]);
});

test("a request's bad setting is refused by name, and the tower's own may be repeated", () => {
  const ask = (processor, processorArguments, pieces = [png(9, 9)]) => {
    const vision = { processor, settings: { image_mean: [0.5, 0.5, 0.5] } };
    const tasks = seeingTasks(byteVocabulary(), listsOnly(PROCESSORS[processor].syntax.placeholder), vision);
    return tasks.prepareChat(chat([message("user", pieces)], { processorArguments }), 99_999);
  };
  for (const [processor, settings, words] of [
    ["qwen", { max_pixels: 2 ** 24 + 1 }, /^max_pixels must be a whole number from 1 to 16777216, not 16777217\.$/],
    ["qwen", { size: { shortest_edge: "9" } }, /^size.shortest_edge must be a whole number .*, not "9"/],
    ["qwen", { patch_size: 2 }, /^patch_size is 14 for this model's vision tower, and cannot be 2/],
    ["qwen", { image_mean: [0, 0, 0] }, /^image_mean is \[0.5,0.5,0.5\]/],
    ["qwen", { max_pixel: 9 }, /no setting "max_pixel"\. It has .*max_pixels/],
    ["qwen", JSON.parse('{"__proto__": 1, "constructor": 1}'), /no setting "__proto__"/],
    ["qwen", { size: { longest_edge: { a: 1 } } }, /^size.longest_edge must be/],
    ["qwen", { max_pixels: {} }, /^max_pixels must be/],
    ["smolvlm", { size: { longest_edge: 5000 } }, /from 1 to 4096/],
    ["smolvlm", { max_image_size: { longest_edge: 8 } }, /is 364 for this model/],
    ["smolvlm", { do_image_splitting: "no" }, /true or false/],
    ["gemma3", { size: 64 }, /size.width is 224/],
    ["gemma3", { pan_and_scan_max_num_crops: 1000 }, /from 1 to 32/],
    ["gemma4", { max_soft_tokens: 100 }, /one of 70, 140, 280, 560, 1120/],
    ["pixtral", { resample: 5 }, /from 0 to 3/],
  ]) {
    assert.throws(() => ask(processor, settings), { message: words, field: ["processorArguments"] });
    assert.equal(ask(processor, settings, ["No image"]).images, undefined);
  }
  assert.equal(ask("qwen", { patch_size: 14, image_mean: [0.5, 0.5, 0.5] }).images.length, 1);
});

const side = fc.oneof(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1, max: 65_535 }));
const numbers = fc.constantFrom(1, 2, 3, 32, 70, 1120, 3080, 4096, 65_535, 2 ** 24);
const GRID = { idefics3: 364, smolvlm: 364, qwen: 28, gemma3: 224, gemma4: 48, pixtral: 16 };

for (const [processor, { rules }] of Object.entries(PROCESSORS)) {
  test(`${processor} gives bounded tiles on its grid, for any shape and any settings that it takes`, () => {
    const values = Object.keys(rules).map((name) => [name, fc.oneof(numbers, fc.boolean())]);
    const settings = fc.record(Object.fromEntries(values), { requiredKeys: [] });
    const property = fc.property(fc.tuple(side, side), settings, (size, changes) => {
      const vision = withSettings({ processor, settings: {} }, changes, () => {});
      const tiles = layOut(vision, size).filter((piece) => typeof piece !== "string");
      assert.ok(tiles.length >= 1 && tiles.length <= 145);
      for (const { cuts, length, columns } of tiles) {
        assert.ok(Number.isInteger(columns) && columns >= 1 && Number.isInteger(length) && length >= columns);
        const final = cuts.reduce(([width, height], { box, size: next }) => {
          assert.ok([...box, ...next].every(Number.isInteger) && Math.min(box[2], box[3], ...next) >= 1);
          assert.ok(box[0] + box[2] <= width && box[1] + box[3] <= height);
          assert.ok(next[0] * next[1] <= 1.2 * 2 ** 24, `${next}`);
          return next;
        }, size);
        assert.ok(final.every((pixels) => pixels % GRID[processor] === 0));
      }
    });
    fc.assert(property, { seed: SEED, numRuns: Math.ceil(1000 * EFFORT) });
  });
}

// Which image files are refused, with what words, and how often the others are decoded.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import { deflateSync } from "node:zlib";
import fc from "fast-check";
import { KnownFiles, knownFilesMemory } from "../../../../engine/inputs/images/known-files.ts";
import { InputWorkers } from "../../../../engine/inputs/input-workers.ts";
import { PromptTooLong } from "../../../../engine/inputs/prompt-too-long.ts";
import { cutPicture } from "../../../../ffi/picture.ts";
import { EFFORT, SEED } from "../../../support/fuzz.ts";
import { makeVocabulary } from "../../chat/support.ts";
import { chat, chunk, hollowPng, listsOnly, message, png, seeingTasks } from "./support.ts";

const vocabulary = await makeVocabulary(["<|im_end|>", "<|image_pad|>"], []);
const template = listsOnly("<|image_pad|>");
const vision = { processor: "qwen", settings: {} };
const tasks = seeingTasks(vocabulary, template, vision);
const asking = (...pieces) => chat([message("user", pieces)]);
const bytes = (text) => Buffer.from(text, "latin1");
const digestOf = (file) => createHash("sha256").update(file).digest();

/** The markers of a JPEG file of three whole planes, with nothing in its scan. */
function hollowJpeg(marker, side) {
  const sides = String.fromCharCode(side >> 8, side & 255).repeat(2);
  const frame = `\xff${marker}\0\x11\x08${sides}\x03\x01\x11\0\x02\x11\0\x03\x11\0`;
  return bytes(`\xff\xd8${frame}\xff\xda\0\x0c\x03\x01\0\x02\0\x03\0\0\0\0\xff\xd9`);
}

const BAD = [
  [bytes(""), /is empty/],
  [bytes("\0\0\0\x18ftypheic\0\0\0\0mif1heic"), /a HEIC file\. Send a PNG/],
  [bytes("\0\0\0\x1cftypmif1\0\0\0\0mif1avifmiaf"), /an AVIF file/],
  [bytes("\0\0\0\x18ftypmp42\0\0\0\0"), /a video/],
  [bytes("BM\x46\0\0\0\0\0\0\0\x36\0"), /a BMP file/],
  [bytes("MM\0*\0\0\0\x08"), /a TIFF file/],
  [bytes("%PDF-1.7\n"), /a PDF file/],
  [bytes('\xef\xbb\xbf<?xml version="1.0"?>\n<!-- Drawn -->\n<svg xmlns="">'), /an SVG file/],
  [bytes("\n<!DOCTYPE html><title>403</title><svg>"), /an HTML page/],
  [bytes('<?xml version="1.0"?><Error><Code>AccessDenied'), /XML/],
  [bytes('{"error": "expired"}'), /JSON/],
  [bytes(Buffer.from(png(1, 1)).toString("base64")), /base64 once too often/],
  [bytes("hello"), /no known format \(its first bytes are 68656c6c6f\)/],
  [png(40, 40).slice(0, 50), /PNG image cannot be read: the file is cut short/],
  [hollowJpeg("\xc0", 40).subarray(0, -2), /JPEG image cannot be read: the file is cut short/],
  [hollowPng(40, 40), /PNG image cannot be read/],
  [png(0, 4), /PNG image cannot be read/],
  [hollowPng(60_000, 60_000), /60000x60000 pixels, and the most is 67108864 in all/],
  [hollowPng(1, 70_000), /65535 on a side/],
  [hollowPng(8000, 8000, { depth: 16, color: 6 }), /489 MiB to decode, where the most is 384/],
  [hollowJpeg("\xc2", 8000), /553 MiB to decode/],
  [bytes("GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\xff\xff\xff\xff\0\x02\x01\x44\0;"), /far larger/],
];

test("a bad file is refused at its place, and in a tool result becomes a note with the same words", () => {
  for (const [file, words] of BAD) {
    const refusal = { message: words, field: ["user", 1], code: "invalid" };
    assert.throws(() => tasks.prepareChat(asking("Look", file), 9999), refusal);
    assert.throws(() => tasks.tokenizeChat(asking("Look", file)), refusal);

    const good = png(56, 56);
    const request = chat([message("user", ["Go"]), message("tool", ["Got", file, good], { callId: "a" })]);
    const { prompt, images } = tasks.prepareChat(request, 9999);
    const text = tasks.detokenize([...prompt]);
    assert.match(text, /Got\n\[Omitted: an image\. The .*\](<\|image_pad\|>){4}\n/);
    assert.match(text, words);
    assert.deepEqual(
      images.map((image) => image.file),
      [good],
    );
    assert.equal(tasks.tokenizeChat(request).length, prompt.length);
  }
});

test("a colour profile that inflates without end costs the picture nothing", () => {
  const profile = chunk("iCCP", Buffer.concat([bytes("a\0\0"), deflateSync(Buffer.alloc(20 * 2 ** 20))]));
  assert.equal(tasks.prepareChat(asking(png(56, 56, { extra: [profile] })), 99).images.length, 1);
});

test("a phone's photo is within the limits, and a prompt that is too long is refused before any decoding", () => {
  for (const photo of [hollowPng(9248, 6936, { depth: 8, color: 6 }), hollowJpeg("\xc0", 8192)]) {
    assert.throws(() => tasks.prepareChat(asking(photo), 1000), PromptTooLong);
  }
  const many = { ...asking(...Array(999).fill(png(1, 1))), processorArguments: { min_pixels: 2 ** 24 } };
  assert.throws(() => tasks.prepareChat(many, 1000), { code: "context_length_exceeded", atLeast: true });
  assert.throws(() => tasks.tokenizeChat(many), /counted up to 2097152 tokens/);
});

test("a model with no tower refuses an image", () => {
  assert.throws(() => seeingTasks(vocabulary, template).prepareChat(asking(png(9, 9)), 99), /reads only text/);
});

test("a file that has been decoded on one thread is not decoded again on any", () => {
  const memory = knownFilesMemory();
  const [one, other] = [0, 1].map(() =>
    seeingTasks(vocabulary, template, vision, { knownFiles: new KnownFiles(memory) }),
  );
  const [known, good, bad] = [new KnownFiles(memory), png(9, 9), hollowPng(9, 9)];
  one.prepareChat(asking(good), 99);
  assert.throws(() => one.prepareChat(asking(bad), 99));
  assert.deepEqual([known.has(digestOf(good)), known.has(digestOf(bad))], [true, false]);
  known.add(digestOf(bad));
  assert.equal(other.prepareChat(asking(bad), 99).images.length, 1);
});

test("the newest thousand files are nearly all known, however many came before, and no others", () => {
  const known = new KnownFiles();
  const digests = Array.from({ length: 21_000 }, (_, index) => digestOf(`${index}`));
  for (const digest of digests.slice(0, 20_000)) known.add(digest);
  assert.ok(digests.slice(19_000, 20_000).filter((digest) => known.has(digest)).length > 990);
  assert.ok(!digests.slice(20_000).some((digest) => known.has(digest)));
});

test("files move to a worker and back, and one that shares its buffer is left as it is", async () => {
  const chatOptions = { template, defaultTemplateArguments: {}, toolStrictLevel: "auto" };
  const pool = new InputWorkers({ vocabulary: vocabulary.shared, chat: chatOptions, vision });
  const caller = { client: "a", signal: new AbortController().signal };
  try {
    const files = () => {
      const [twice, pooled] = [png(56, 84), Uint8Array.of(7, ...png(90, 30), 7).subarray(1, -1)];
      return [twice, pooled, twice];
    };
    const sent = files();
    const { prompt, images } = await pool.run("prepareChat", [asking(...sent), 99], caller);
    const here = tasks.prepareChat(asking(...files()), 99);
    assert.deepEqual({ prompt, images }, { prompt: here.prompt, images: here.images });
    assert.equal(images[0].digest, digestOf(files()[0]).toString("hex"));
    assert.deepEqual([sent[0].length, sent[1]], [0, files()[1]]);
    assert.equal((await pool.run("tokenizeChat", [asking(...files())], caller)).length, prompt.length);
    await assert.rejects(pool.run("prepareChat", [asking(hollowPng(9, 9)), 99], caller), { field: ["user", 0] });
  } finally {
    await pool.close();
  }
});

test("tiles that share cuts are what each would be alone, and a box outside the picture is an error", () => {
  const rows = Uint8Array.from({ length: 41 * 40 }, (_, at) => (at % 41 === 0 ? 0 : at * at));
  const file = png(40, 40, { depth: 8, rows });
  const cut = fc.record({
    box: fc.constantFrom([0, 0, 20, 20], [3, 5, 17, 1]),
    size: fc.constantFrom([20, 20], [33, 47]),
    filter: fc.constantFrom(1, 3),
  });
  const property = fc.property(fc.array(fc.array(cut, { minLength: 1, maxLength: 3 }), { minLength: 1 }), (tiles) => {
    assert.deepEqual(
      cutPicture(file, tiles),
      tiles.flatMap((cuts) => cutPicture(file, [cuts])),
    );
  });
  fc.assert(property, { seed: SEED, numRuns: Math.ceil(50 * EFFORT) });
  assert.throws(() => cutPicture(file, [[{ box: [1, 0, 40, 40], size: [4, 4], filter: 2 }]]), /outside a picture/);
});

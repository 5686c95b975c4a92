// Decoded pixels against Pillow's, resizing against torchvision's, and tiles and prompts against Transformers'.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { isMarkerSpelling } from "../../engine/chat/chat-format.ts";
import { BadImage, checkWhole, readHeader } from "../../engine/inputs/images/image-file.ts";
import { PROCESSORS } from "../../engine/inputs/images/settings.ts";
import { openVocabulary } from "../../engine/tokenizer/gguf-vocabulary.ts";
import { cutPicture } from "../../ffi/picture.ts";
import { mapTokenizer } from "../../models/convert/tokenizer/map-tokenizer.ts";
import { JsonFields } from "../../models/files/json-fields.ts";
import { writeGguf } from "../../models/gguf/write.ts";
import { chat, listsOnly, message, png, seeingTasks } from "../engine/inputs/images/support.ts";
import { EFFORT, fuzz, SEED } from "../support/fuzz.ts";
import { needsPython, python } from "../support/needs.ts";
import { scratchFiles } from "../support/scratch.ts";
import { needsSmolLM } from "../support/smollm.ts";
import { CALLS, CASES } from "./picture-cases.ts";

const skip = needsPython();
// Where one model can be had from the hub, so can the others.
const skipHub = skip || (await needsSmolLM());
const options = { skip, timeout: 600_000 * Math.max(1, EFFORT) };
const path = scratchFiles();
const read = (...steps) => readFileSync(path(join(...steps)));

let asked = null;
function answers() {
  const script = fileURLToPath(new URL("pictures.py", import.meta.url));
  const models = Object.fromEntries(CASES.filter(([, { hub }]) => !hub || !skipHub));
  path("questions.json", JSON.stringify({ models, resizings: { count: Math.ceil(200 * EFFORT), seed: SEED } }));
  asked ??= promisify(execFile)(python, ["-B", script, path("")], {
    env: { ...process.env, OMP_NUM_THREADS: "1", HF_HUB_DISABLE_TELEMETRY: "1" },
  }).then(() => JSON.parse(read("answers.json")));
  return asked;
}

const sameBytes = (tiles, expected, what) => assert.ok(Buffer.concat(tiles).equals(expected), `${what} differs`);

function decoded(file) {
  const header = readHeader(file);
  checkWhole(file, header);
  const size = [header.width, header.height];
  return { size, tiles: cutPicture(file, [[{ box: [0, 0, ...size], size, filter: 3 }]]) };
}

test("every kind of file decodes to Pillow's pixels, turned and on white", options, async () => {
  const { files } = await answers();
  assert.ok(files.length > 60);
  for (const { name, size } of files) {
    const ours = decoded(read(name));
    assert.deepEqual(ours.size, size, name);
    sameBytes(ours.tiles, read(`${name}.rgb`), name);
  }
});

test("a file that is cut anywhere is refused, unless all of its picture is there", options, async () => {
  for (const { name } of (await answers()).files.filter(({ name }) => !/turned-[^6]/.test(name))) {
    const file = read(name);
    for (let length = file.length - 1; length >= 0; length -= length < 40 ? 1 : 61) {
      try {
        const { size, tiles } = decoded(file.subarray(0, length));
        // WebP has its EXIF at the end.
        if (!name.endsWith("6.webp")) sameBytes(tiles, read(`${name}.rgb`), `${name} at ${length} (${size})`);
      } catch (error) {
        if (!(error instanceof BadImage)) throw error;
        if (length >= 12) assert.match(error.message, /cut short/, `${name} at ${length}`);
      }
    }
  }
});

test("a damaged file is decoded or refused", options, async () => {
  fuzz({
    samples: (await answers()).files.map(({ name }) => read(name).toString("latin1")),
    words: ["\xff\xd9", "\xff\xda", "\xff\xc2", "\0\0\0\0", "\xff\xff\xff\x7f", "VP8L", "ANMF", "IDAT", "\x2c"],
    count: 1000,
    parse: (text) => decoded(Buffer.from(text, "latin1")),
    isRefusal: (error) => error instanceof BadImage,
  });
});

test("any box at any size has torchvision's bytes, with each filter", options, async () => {
  const { cuts } = await answers();
  const tiles = cuts.map((cut) => [cut]);
  sameBytes(cutPicture(read("source.png"), tiles), read("resizings.rgb"), "a resizing");
});

async function open(name) {
  const answer = (await answers()).models[name];
  const config = new JsonFields({ vocab_size: answer.size, eos_token_id: answer.eos }, "the test");
  const file = path(`${name}.gguf`);
  await writeGguf(file, { "general.architecture": "llama", ...mapTokenizer(path(name), config).metadata }, []);
  return { ...answer, vocabulary: openVocabulary(file, isMarkerSpelling) };
}

function messageOf([role, ...pieces]) {
  if (role === "call") return { role: "assistant", text: "", calls: CALLS };
  const files = pieces.map((piece) => (typeof piece === "string" ? piece : png(...piece)));
  return message(role, files, { assistant: { calls: [] }, tool: { callId: CALLS[0].id } }[role]);
}

/** Sizes are checked here in their hundreds, so the files are taken as known and not decoded. */
const knownFiles = { has: () => true };

for (const [name, { processor, hub, images, chats }] of CASES) {
  test(`${name} has Transformers' tokens and tiles`, { ...options, skip: hub ? skipHub : skip }, async () => {
    const { vocabulary, settings, template, ...expected } = await open(name);
    const { syntax, token, rowBreak } = PROCESSORS[processor];
    const prepare = (source, request) =>
      seeingTasks(vocabulary, source, { processor, settings }, { knownFiles }).prepareChat(request, 2 ** 20);
    const bare = listsOnly(syntax.placeholder).replace(/\{\{ m.role \}\}:\n|\|\n/g, "");

    for (const [at, { size, arguments: processorArguments, pixels }] of images.entries()) {
      const { tokens, sizes, error } = expected.images[at];
      const what = JSON.stringify({ size, processorArguments, error });
      const file = pixels ? read(name, `${at}.png`) : png(...size);
      const ours = prepare(bare, chat([message("user", [file])], { processorArguments, ending: "closed" }));
      const { tiles } = ours.images[0];
      const places = tiles.flatMap(({ start, length }) => Array.from({ length }, (_, offset) => start + offset));
      const imageTokens = [token, rowBreak].map((spelling) => vocabulary.marker(spelling));
      const found = [...ours.prompt.keys()].filter((place) => imageTokens.includes(ours.prompt[place]));
      assert.deepEqual(places, found, what);
      if (error) {
        // These are images that Transformers refuses for their shape, and that we take.
        assert.match(error, /aspect ratio must be smaller|must contain 'height' and 'width'/, what);
        continue;
      }
      assert.deepEqual([...ours.prompt], tokens, what);
      const cuts = tiles.map((tile) => tile.cuts);
      assert.deepEqual(
        cuts.map((each) => each.at(-1).size),
        sizes,
        what,
      );
      if (pixels) sameBytes(cutPicture(file, cuts), read(name, `${at}.rgb`), what);
    }

    for (const [at, { turns, ending, arguments: processorArguments, ...rest }] of chats.entries()) {
      const ours = prepare(rest.template ?? template, chat(turns.map(messageOf), { ending, processorArguments }));
      assert.deepEqual([...ours.prompt], expected.chats[at], JSON.stringify(turns));
    }
  });
}

// Images that are written in a request, or lie in a file.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync, truncateSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { Unavailable } from "../../../../engine/inputs/media/rules.ts";
import { EFFORT, SEED } from "../../../support/fuzz.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { dataUrl, squarePng } from "../../../support/seeing-server.ts";
import { callerFor, load } from "./loading.ts";

const file = scratchFiles();
const STARTS = ["\x89PNG\r\n", "\xff\xd8\xff\xe0", "GIF89a", "RIFF\x24"].map((start) => Buffer.from(start, "latin1"));
const NOISE = squarePng(1, 300);

test("however its base64 is written, a file comes out whole", async () => {
  const heads = ["", "data:image/png;base64,", " DATA:image/jpg;BASE64,", "data:;base64,", "data:image/png,"];
  const ways = fc.record({
    start: fc.constantFrom(...STARTS),
    length: fc.oneof(
      { weight: 4, arbitrary: fc.nat(300) },
      { weight: 1, arbitrary: fc.integer({ min: 90_000, max: NOISE.length }) },
    ),
    head: fc.constantFrom(...heads, "data:text/plain;charset=utf-8;base64, ", "data:a/b;base64,data:image/png;base64,"),
    alphabet: fc.constantFrom("base64", "base64url"),
    padded: fc.boolean(),
    lineEnd: fc.constantFrom("", "\n", "\r\n", " "),
    width: fc.constantFrom(64, 76, 77),
    escaped: fc.boolean(),
  });
  const property = fc.asyncProperty(
    ways,
    async ({ start, length, head, alphabet, padded, lineEnd, width, escaped }) => {
      const bytes = Buffer.concat([start, NOISE.subarray(0, length)]);
      const digits = bytes.toString(alphabet).replace(/=+$/, "");
      const whole = padded ? digits.padEnd(4 * Math.ceil(digits.length / 4), "=") : digits;
      const lines = whole.replace(new RegExp(`.{1,${width}}`, "g"), `$&${lineEnd}`);
      assert.ok(bytes.equals(await load(head + (escaped ? encodeURIComponent(lines) : lines))));
    },
  );
  await fc.assert(property, { seed: SEED, numRuns: 300 * EFFORT });
});

test("a data: URL may be percent-encoded bytes, with an escape across any slice's end", async () => {
  const escaped = NOISE.subarray(0, 50_000).toString("hex").replace(/../g, "%$&");
  for (const lead of ["", "a", "ab"]) {
    const bytes = await load(`data:image/png,${lead}${escaped}`);
    assert.ok(bytes.equals(Buffer.concat([Buffer.from(lead), NOISE.subarray(0, 50_000)])));
  }
});

test("what is not an image's file says why", async () => {
  for (const [source, message] of [
    ["data:image/png;base64,b'iVBORw=='", /stray "'"/],
    ["data:image/png;base64,iVBORw\\nAAAA", /stray "\\\\"/],
    ["data:image/png;base64,iVBORw==iVBO", /stray "="/],
    [`data:image/png;base64,${"A".repeat(64 * 1024 - 1)}=AAAA`, /stray "="/],
    ["data:image/png;base64,", /is empty/],
    ["data:image/png;base64", /has no comma/],
    ["/home/me/cat.png", /starts with "\/home\/me\/cat.png"/],
    ["blob:cat", /Expected a data:/],
    [`file:///${"a".repeat(20_000)}`, /over 16384 characters/],
  ]) {
    await assert.rejects(
      load(source),
      (error) => error instanceof Unavailable && message.test(error.message),
      source.slice(0, 50),
    );
  }
});

test("a large image lets other work run, is counted, and stops with its request", async () => {
  const url = `data:;base64,${"%41".repeat(1_200_000)}`;
  const stop = new AbortController();
  setTimeout(() => stop.abort(new Error("Gone")), 0);
  await assert.rejects(load(url, { caller: callerFor(stop.signal) }), /Gone/);
  const caller = callerFor();
  await load(dataUrl(NOISE), { caller });
  assert.equal(caller.held, NOISE.length);
});

test("a file: URL reads only regular files that really lie under the folder", async () => {
  for (const name of ["open", "open/inner", "open-not"]) mkdirSync(file(name));
  const [inside, secret] = [file("open/a b.png", NOISE), file("open-not/secret.png", "secret")];
  symlinkSync(inside, file("open/near.png"));
  symlinkSync(secret, file("open/far.png"));
  symlinkSync(file("open-not"), file("open/out"));
  symlinkSync(file("open"), file("link"));
  execFileSync("mkfifo", [file("open/pipe")]);
  truncateSync(file("open/huge.png", ""), 33 * 2 ** 20);
  const at = (name) => `${pathToFileURL(file("open")).href}/${name}`;

  for (const folder of [file("open"), file("link")]) {
    for (const name of ["a%20b.png", "a b.png", "near.png", "inner/../near.png"]) {
      const caller = callerFor();
      assert.ok(NOISE.equals(await load(at(name), { folder, caller })));
      assert.equal(caller.held, NOISE.length);
    }
    const outside = ["../open-not/secret.png", "%2e%2e/open-not/secret.png", "..%2Fopen-not%2Fsecret.png", "far.png"];
    for (const name of [...outside, "out/secret.png", "absent.png", "../absent.png", "inner", "", "pipe", "a%00.png"]) {
      const message = "The URL names no readable file under the server's --allowed-local-media-path.";
      await assert.rejects(load(at(name), { folder }), { message }, name);
    }
    await assert.rejects(load(at("huge.png"), { folder }), /over 32 MiB/);
  }
  await assert.rejects(load(at("near.png")), /reads no files without/);
});

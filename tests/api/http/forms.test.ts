// Uploads of files: the multipart body, its limits, and the temporary files that hold it.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { connect } from "node:net";
import { after, afterEach, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { Admission } from "../../../api/http/admission.ts";
import { boundsFor } from "../../../api/http/bounds.ts";
import { listen } from "../../../api/http/listen.ts";
import { RequestMemory } from "../../../api/http/request-memory.ts";
import { SpooledFile } from "../../../api/http/spool.ts";
import { Traffic } from "../../../api/http/traffic.ts";
import { SetupError } from "../../../common/setup-error.ts";
import { fakeServer } from "../../support/fake-server.ts";
import {
  CLIP,
  fakeSpeech,
  forEver,
  jsonOf,
  openUploads,
  SAMPLES,
  TRANSCRIPTIONS,
  upload,
} from "../../support/fake-speech.ts";
import { EFFORT, FUZZING, SEED } from "../../support/fuzz.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { SLOW } from "../../support/server.ts";
import { samplesOf, wav } from "../../support/sound.ts";
import { until } from "../../support/wire.ts";

const TYPE = "multipart/form-data; boundary=edge";
const latin1 = (text) => Buffer.from(text, "latin1");
const part = (name, value, more = "") =>
  `--edge\r\nContent-Disposition: form-data; name="${name}"${more}\r\n\r\n${value.toString("latin1")}\r\n`;
const filePart = (bytes) => part("file", bytes, '; filename="a.wav"');
const END = "--edge--\r\n";

/** Sends `text` with no length, in pieces of the given sizes, over and over. */
function send(server, text, { type = TYPE, sizes = [1 << 16] } = {}) {
  const bytes = latin1(text);
  let [at, turn] = [0, 0];
  function pull(controller) {
    if (at >= bytes.length) return controller.close();
    const size = sizes[turn++ % sizes.length];
    controller.enqueue(bytes.subarray(at, at + size));
    at += size;
  }
  const body = new ReadableStream({ pull });
  return server.fetch(TRANSCRIPTIONS, { method: "POST", headers: { "content-type": type }, body, duplex: "half" });
}

async function listening(context, server) {
  const listener = await listen(server.app, { host: "127.0.0.1", port: 0 });
  context.after(() => listener.close());
  return { url: listener.url, fetch: (path, init) => fetch(listener.url + path, init) };
}

describe("forms", () => {
  const scratch = scratchFiles();
  const { TMPDIR = "" } = process.env;
  before(() => void Object.assign(process.env, { TMPDIR: scratch("") }));
  after(() => void Object.assign(process.env, { TMPDIR }));
  afterEach(() => until(() => openUploads().length === 0));
  const server = fakeSpeech();

  test("the file and the fields arrive whole, however the body is cut up", FUZZING, async () => {
    const nearBoundary = fc.string({ unit: fc.constantFrom("\r", "\n", "-", "\r\n--edg", "--edge.", "\r\n\r\n", "x") });
    const content = nearBoundary.filter((text) => !`\r\n${text}`.includes("\r\n--edge"));
    const sizes = fc.array(fc.integer({ min: 1, max: 90 }), { minLength: 1 });
    const property = fc.asyncProperty(content, content, fc.boolean(), sizes, async (data, prompt, isFirst, sizes) => {
      const samples = samplesOf(latin1(`ab${data.length % 2 ? "c" : ""}${data}`));
      const parts = [filePart(wav(samples)), part("prompt", prompt)];
      await jsonOf(send(server, (isFirst ? parts : parts.reverse()).join("") + END, { sizes }));
      assert.deepEqual([server.calls.at(-1).samples, server.calls.at(-1).request.prompt ?? ""], [samples, prompt]);
    });
    await fc.assert(property, { seed: SEED, numRuns: Math.ceil(40 * EFFORT) });
  });

  test("a damaged body gets an answer, and never a 500", FUZZING, async () => {
    const whole = part("prompt", "Hi") + filePart(wav(SAMPLES.subarray(0, 8))) + part("seed", "1") + END;
    const filling = fc.constantFrom(
      "",
      "\r\n",
      "\n",
      "--edge",
      "\r\n--edge\r\n",
      "\r\n--edge--",
      '"',
      ";",
      "\xff",
      "*=x''%",
    );
    const edit = fc.tuple(fc.nat(whole.length), fc.constantFrom(0, 1, 2, 9, 40, 999), filling);
    const edits = fc.array(edit, { minLength: 1, maxLength: 3 });
    const property = fc.asyncProperty(edits, fc.constantFrom(1, 7, 999), async (edits, size) => {
      const text = edits.reduce((text, [at, gone, added]) => text.slice(0, at) + added + text.slice(at + gone), whole);
      const response = await Promise.race([send(server, text, { sizes: [size] }), sleep(20_000, {}, { ref: false })]);
      assert.ok([200, 400].includes(response.status), `${response.status} for ${JSON.stringify(text)}`);
    });
    await fc.assert(property, { seed: SEED, numRuns: Math.ceil(120 * EFFORT) });
  });

  test("the spellings of other clients", async () => {
    const file = CLIP.toString("latin1");
    const dotNet = `--edge\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Disposition: form-data; name=language\r\n\r\nde\r\n`;
    for (const [text, type] of [
      [
        `${dotNet}--edge\r\ncontent-disposition: form-data; name=file; filename*=utf-8''%C3%A9.wav\r\n\r\n${file}\r\n--edge--`,
      ],
      [`A preamble\r\n${part("file", file)}${part("language", "de", '; filename="x"')}${END}An epilogue`],
      [filePart(CLIP) + part("language", "de") + END, 'Multipart/Form-Data; charset=utf-8; boundary="edge"'],
    ]) {
      await jsonOf(send(server, text, { type }));
      assert.deepEqual([server.calls.at(-1).samples, server.calls.at(-1).request.language], [SAMPLES, "de"]);
    }
  });

  test("a form that is wrong or too large says how", SLOW, async () => {
    const limited = fakeSpeech([], {
      env: { VLLM_MAX_AUDIO_CLIP_FILESIZE_MB: "2", VLLM_MAX_AUDIO_DECODE_DURATION_S: " 60" },
    });
    const lasting = (seconds) => filePart(wav(new Int16Array(1000 * seconds), { rate: 1000 }));
    const sized = (bytes) => filePart(wav(new Int16Array((bytes - 44) / 2), { rate: 48_000 }));
    for (const [text, status, message, type] of [
      [filePart(CLIP) + END, 400, /no boundary/, "multipart/form-data"],
      [filePart(CLIP) + END, 400, /boundary that its Content-Type names/, "multipart/form-data; boundary=other"],
      [filePart(CLIP).slice(0, -9), 400, /cut short/],
      [filePart(CLIP) + filePart(CLIP) + END, 400, /more than one file/],
      [part("audio", CLIP, '; filename="a.wav"') + END, 400, /part named \\"file\\"/],
      [part("audio", CLIP, '; filename="a"\r\nContent-Type: audio/wav') + END, 400, /part \\"file\\", not \\"audio/],
      [part("a", "").repeat(1025) + END, 413, /1024 fields/],
      [part("a", "x".repeat(700_000)).repeat(2) + END, 413, /1 MiB beside its file/],
      ["x".repeat(2_900_000), 413, /1 MiB beside its file/],
      [sized(2 ** 21) + END, 200, /"seconds":22/],
      [sized(2 ** 21 + 2) + END, 413, /limit of 2 MiB.*VLLM_MAX_AUDIO_CLIP_FILESIZE_MB/],
      [lasting(60) + END, 200, /"seconds":60/],
      [lasting(60.001) + END, 400, /limit of 60 s.*VLLM_MAX_AUDIO_DECODE_DURATION_S/],
    ]) {
      assert.match(JSON.stringify(await jsonOf(send(limited, text, { type }), status)), message);
    }
  });

  test("a limit that is not a number stops only a server that has a speech model", () => {
    assert.throws(() => fakeSpeech([], { env: { VLLM_MAX_AUDIO_CLIP_FILESIZE_MB: "25MB" } }), SetupError);
    fakeSpeech([], { env: { VLLM_MAX_AUDIO_CLIP_FILESIZE_MB: "25MB" }, models: [fakeServer().model] });
  });

  test("the key and the browser guard come before the body", async () => {
    const guarded = fakeSpeech([], { keys: ["secret"] });
    const authorization = "Bearer secret";
    assert.equal((await upload(guarded)).status, 401);
    for (const origin of ["https://example.com", "null"]) {
      const headers = { authorization, origin, "sec-fetch-site": "cross-site" };
      assert.equal((await jsonOf(upload(guarded, {}, { headers }), 403)).error.code, "origin_not_allowed");
    }
    assert.deepEqual(guarded.calls, []);
    await jsonOf(upload(guarded, {}, { headers: { authorization } }));
  });

  for (const stream of [false, true]) {
    test(
      `a client that leaves a ${stream ? "stream" : "request"} frees its work and its file`,
      SLOW,
      async (context) => {
        const waiting = fakeSpeech([" One", forEver]);
        const leaving = new AbortController();
        upload(await listening(context, waiting), { stream }, { signal: leaving.signal })
          .then((answer) => answer.text())
          .catch(() => {});
        await until(() => waiting.calls.length === 1 && openUploads().length === 1);
        assert.deepEqual(readdirSync(scratch("")), []);
        leaving.abort();
        await until(() => waiting.calls[0].caller.signal.aborted && waiting.records.length === 1);
        assert.equal(waiting.records[0].status, 499);
      },
    );
  }

  test("an upload that stalls gets a 408, but a long transcription is not cut", SLOW, async (context) => {
    const slow = fakeSpeech([() => sleep(1000), "Done."], { bounds: boundsFor({ stallSeconds: 0.5 }) });
    const remote = await listening(context, slow);
    const socket = connect(Number(new URL(remote.url).port), "127.0.0.1");
    context.after(() => socket.destroy());
    const head = `POST ${TRANSCRIPTIONS} HTTP/1.1\r\nHost: a\r\nContent-Type: ${TYPE}\r\nContent-Length: 99000000\r\n\r\n`;
    socket.write(latin1(head + filePart(CLIP)));
    const [[refusal], { text }] = await Promise.all([once(socket, "data"), jsonOf(upload(remote))]);
    assert.match(String(refusal), /^HTTP\/1.1 408/);
    assert.equal(text, "Done.");
  });

  test(
    "files larger than the memory for requests pass through it, and give up the gate once read",
    SLOW,
    async (context) => {
      const all = Promise.withResolvers();
      const arrive = () => (small.calls.length === 3 ? all.resolve() : all.promise);
      const small = fakeSpeech([arrive], { bounds: { ...boundsFor({ requestMib: 16 }), uploadBytes: 2 * 2 ** 20 } });
      const remote = await listening(context, small);
      const file = wav(new Int16Array(8_800_000), { channels: 2 });
      for (const { usage } of await Promise.all([1, 2, 3].map(() => jsonOf(upload(remote, { file }))))) {
        assert.equal(usage.seconds, 275);
      }
    },
  );

  test("when files fill their share of the disk, the client with most loses its request", async () => {
    const disk = new RequestMemory(100);
    const resources = { traffic: new Traffic(), memory: new RequestMemory(1e6), sweeper: { note() {} } };
    const admissions = ["greedy", "modest"].map((client) => {
      const admission = new Admission(resources, new AbortController().signal);
      admission.enter(client);
      return admission;
    });
    await new SpooledFile(disk, admissions[0]).append(new Uint8Array(90));
    await new SpooledFile(disk, admissions[1]).append(new Uint8Array(20));
    assert.deepEqual(
      [...admissions.map(({ signal }) => signal.reason?.code), disk.bytes],
      ["queue_full", undefined, 20],
    );
    admissions[1].leave();
    assert.equal(disk.bytes, 0);
  });

  test("a folder that cannot be written is a 503 that names the setting", async (context) => {
    process.env.TMPDIR = scratch("a-file", "");
    context.after(() => void Object.assign(process.env, { TMPDIR: scratch("") }));
    const { error } = await jsonOf(upload(server), 503);
    assert.match(`${error.code} ${error.message}`, /^disk_unavailable.*TMPDIR/);
  });
});

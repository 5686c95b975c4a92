// Recordings in clients' formats, through OpenAI's SDK, a real server and a real speech model.

import assert from "node:assert/strict";
import { createReadStream, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import OpenAI from "openai";
import { llamaSource } from "../../ffi/build/llama-cpp.ts";
import { openUploads, upload } from "../support/fake-speech.ts";
import { scratchFiles } from "../support/scratch.ts";
import { ONE_CPU_THREAD, SLOW, startPlumbline, suiteServer, whenServing } from "../support/server.ts";
import { needsSmolLM } from "../support/smollm.ts";
import { ffmpeg, needsFfmpeg } from "../support/sound.ts";
import { writeTinyGguf } from "../support/tiny-checkpoint.ts";
import { CHAT, postJson, until, user } from "../support/wire.ts";

const skip = needsFfmpeg() || (await needsSmolLM());

describe("whisper-tiny, served before a chat model", { skip }, () => {
  const [scratch, temporary] = [scratchFiles(), scratchFiles()];
  const server = suiteServer(async () => {
    const outputs = ["clip.webm", "clip.m4a"].map((name) => ["-t", "3.1", "-ar", "48000", scratch(name)]);
    ffmpeg("-i", join(llamaSource(), "tools/mtmd/test-2.mp3"), ...outputs);
    const models = ["openai/whisper-tiny", await writeTinyGguf(scratch("chat"), "qwen3")];
    const flags = ["--port", "0", ...ONE_CPU_THREAD, "--served-model-name", "whisper-1", "chat"];
    return whenServing(startPlumbline(["serve", ...models, ...flags], { TMPDIR: temporary("") }));
  });

  test("hears WebM in a stream, and M4A as subtitles", SLOW, async () => {
    const { transcriptions } = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: "none", maxRetries: 0 }).audio;
    const ask = (name, more) =>
      transcriptions.create({ model: "whisper-1", file: createReadStream(scratch(name)), ...more });
    const events = await Array.fromAsync(await ask("clip.webm", { stream: true }));
    const { text } = events.pop();
    assert.match(text, /^The New York Times from July 21(st)?, 1969/);
    assert.equal(events.map(({ delta }) => delta).join(""), text);
    assert.match(
      await ask("clip.m4a", { response_format: "srt" }),
      /^1\n00:00:00,000 --> 00:00:0[23],\d+\nThe New York/,
    );
    await until(() => openUploads(server.pid).length === 0);
  });

  test("a chat that names no model gets the chat model", SLOW, async () => {
    assert.equal((await postJson(server, CHAT, { messages: [user("Hi")], max_tokens: 1 })).model, "chat");
  });

  test("a server that is killed leaves no file", SLOW, async () => {
    const answer = upload(server, { file: readFileSync(scratch("clip.m4a")) }).catch(() => {});
    await until(() => openUploads(server.pid).some((path) => path.startsWith(temporary(""))));
    process.kill(server.pid, "SIGKILL");
    await Promise.all([server.exited, answer]);
    assert.deepEqual(
      readdirSync(temporary("")).filter((name) => name.includes("plumbline")),
      [],
    );
  });
});

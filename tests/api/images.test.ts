// Images in every dialect, from the wire to the files that the input workers get.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { readBatch } from "../../api/batch/input.ts";
import { BatchOutput } from "../../api/batch/output.ts";
import { runBatch } from "../../api/batch/run.ts";
import { UNBOUNDED } from "../../api/http/bounds.ts";
import { scratchFiles } from "../support/scratch.ts";
import { BROKEN, dataUrl, seeingServer, shown, squarePng } from "../support/seeing-server.ts";
import { CHAT, postJson, user } from "../support/wire.ts";

const RESPONSES = "/v1/responses";
const MESSAGES = "/v1/messages";
const [A, B] = [squarePng(1), squarePng(2)];
const server = seeingServer();
const file = scratchFiles();

const text = (words) => ({ type: "text", text: words });
const imageUrl = (url) => ({ type: "image_url", image_url: { url, detail: "low" } });
const inputImage = (url) => ({ type: "input_image", image_url: url, file_id: null, detail: "high" });
const called = { role: "assistant", tool_calls: [{ id: "c", function: { name: "look", arguments: "{}" } }] };
const chat = {
  path: CHAT,
  image: imageUrl,
  stored: { type: "image_url", image_url: { file_id: "file-1" } },
  places: {
    user: [(content) => ({ messages: [user(content)] }), "messages[0].content"],
    system: [(content) => ({ messages: [{ role: "system", content }, user("Hi")] }), "messages[0].content"],
  },
  results: [(content) => ({ messages: [user("Hi"), called, { role: "tool", tool_call_id: "c", content }] })],
  assistant: (content) => ({ messages: [user("Hi"), { role: "assistant", content }, user("So?")] }),
};
const output = (type, call) => (content) => ({
  input: [
    user("Hi"),
    { type, call_id: "c", name: "look", ...call },
    { type: `${type}_output`, call_id: "c", output: content },
  ],
});
const toolResult = (content, more) => ({
  messages: [
    user("Hi"),
    { role: "assistant", content: [{ type: "tool_use", id: "c", name: "look", input: {} }] },
    user([{ type: "tool_result", tool_use_id: "c", content, ...more }]),
  ],
  max_tokens: 9,
});
const document = (content) => [{ type: "document", source: { type: "content", content } }];
const DIALECTS = {
  chat: { ...chat, counts: { "/tokenize": (body) => body.count, [`${CHAT}/render`]: (body) => body.token_ids.length } },
  Cohere: { ...chat, path: "/v2/chat", counts: {} },
  Responses: {
    path: RESPONSES,
    image: inputImage,
    stored: { type: "input_image", file_id: "file-1" },
    places: {
      user: [(content) => ({ input: [user(content)] }), "input[0].content"],
      developer: [(content) => ({ input: [{ role: "developer", content }, user("Hi")] }), "input[0].content"],
    },
    results: [output("function_call", { arguments: "{}" }), output("custom_tool_call", { input: "" })],
    assistant: (content) => ({ input: chat.assistant(content).messages }),
    counts: {
      [`${RESPONSES}/input_tokens`]: (body) => body.input_tokens,
      [`${RESPONSES}/render`]: (body) => body.token_ids.length,
    },
  },
  Messages: {
    path: MESSAGES,
    image: (url) => ({
      type: "image",
      source: url.startsWith("data:")
        ? { type: "base64", media_type: "image/jpeg", data: url.split(",")[1] }
        : { type: "url", url },
    }),
    stored: { type: "image", source: { type: "file", file_id: "file-1" } },
    places: {
      user: [(content) => ({ messages: [user(content)], max_tokens: 9 }), "messages[0].content"],
      system: [(system) => ({ system, messages: [user("Hi")], max_tokens: 9 }), "system"],
      document: [
        (content) => ({ messages: [user(document(content))], max_tokens: 9 }),
        "messages[0].content[0].source.content",
      ],
    },
    results: [toolResult, (content) => toolResult(document(content))],
    assistant: (content) => ({ ...chat.assistant(content), max_tokens: 9 }),
    counts: { [`${MESSAGES}/count_tokens`]: (body) => body.input_tokens },
  },
};

async function promptOf(path, body, to = server) {
  await postJson(to, path, body);
  return to.lastPrompt();
}

async function refusalOf(path, body, to = server) {
  const answer = await postJson(to, path, body, 400);
  return (answer.error ?? answer).message;
}

const includes = (whole, part) => assert.ok(whole.includes(part), `${JSON.stringify(part)} is not in ${whole}`);

for (const [name, { path, image, stored, places, results, assistant, counts }] of Object.entries(DIALECTS)) {
  describe(name, () => {
    const mixed = [text("One"), text("two"), image(dataUrl(A)), image(dataUrl(B)), text("three")];
    const seen = `One\ntwo|${shown(A)}|${shown(B)}|three`;
    const faults = [
      [image("data:image/png;base64,iVBO*"), `The image's base64 has a stray "*"`],
      [
        image("https://pictures.test/a.png?key=1"),
        'The image could not be fetched: "pictures.test" has no public address',
      ],
      [image("file:///a.png"), "The server reads no files without --allowed-local-media-path"],
      [stored, "This server stores no files, so it cannot take a file_id"],
    ];

    for (const [place, [bodyOf, field]] of Object.entries(places)) {
      test(`images in a ${place} keep their order, and a fault names its part`, async () => {
        includes(await promptOf(path, bodyOf(mixed)), seen);
        includes(await promptOf(path, bodyOf([image(dataUrl(A))])), shown(A));
        for (const [part, message] of [...faults, [image(dataUrl(BROKEN)), "The image is broken."]]) {
          includes(await refusalOf(path, bodyOf([text("Hi"), part])), `${field}[1]: ${message}`);
        }
        for (const type of ["video_url", "input_audio"]) {
          includes(
            await refusalOf(path, bodyOf([{ type }])),
            `${field}[0]: This model reads only text and images, and`,
          );
        }
        const blind = await refusalOf(path, { ...bodyOf(mixed), model: "blind" });
        assert.match(
          blind,
          new RegExp(`^${RegExp.escape(field)}\\[2\\]: This model reads only text, .* It has no eyes.$`),
        );
      });
    }

    test("in a tool result, an image is read, or becomes a note with the cause", async () => {
      for (const bodyOf of results) {
        includes(await promptOf(path, bodyOf(mixed)), seen);
        for (const [part, message] of faults) {
          includes(await promptOf(path, bodyOf([text("See"), part, mixed[2]])), `See\n[Omitted: an image. ${message}`);
          includes(server.lastPrompt(), `]|${shown(A)}`);
        }
        const note = `[Omitted: content of type "${mixed[2].type}". This model reads only text.]`;
        includes(await promptOf(path, { ...bodyOf(mixed), model: "blind" }), `One\ntwo\n${note}\n${note}\nthree`);
      }
    });

    test("an image in the assistant's turn is refused", async () => {
      assert.match(
        await refusalOf(path, assistant([mixed[2]])),
        /\[1\].content\[0\]: An image cannot be in the assistant's/,
      );
    });

    test("the routes that count see the same images", async () => {
      const body = places.user[0](mixed);
      const { usage } = await postJson(server, path, body);
      const length = usage.prompt_tokens ?? usage.input_tokens ?? usage.tokens.input_tokens;
      for (const [route, read] of Object.entries(counts))
        assert.equal(read(await postJson(server, route, body)), length);
    });

    test("mm_processor_kwargs reaches the processor, and matters only with an image", async () => {
      const [body, plain] = [places.user[0](mixed), places.user[0]("Hi")];
      const settings = { mm_processor_kwargs: { max_pixels: 9 } };
      await postJson(server, path, { ...body, ...settings });
      assert.deepEqual(server.requests.at(-1).processorArguments, { max_pixels: 9 });
      const wary = seeingServer("", { media: { takesProcessorArguments: false } });
      for (const [fields, message, to] of [
        [settings, /^mm_processor_kwargs: .*--no-trust-request-mm-kwargs/, wary],
        [{ mm_processor_kwargs: "big" }, /^mm_processor_kwargs: Expected an object/, server],
        [{ media_io_kwargs: { image: { rgba_background_color: [0, 0, 0] } } }, /^media_io_kwargs.image: /, server],
      ]) {
        assert.match(await refusalOf(path, { ...body, ...fields }, to), message);
        await postJson(to, path, { ...plain, ...fields });
      }
    });

    test("past the limit, a user's images are refused, and a tool's oldest become notes", async () => {
      const limited = seeingServer("", { media: { imageLimit: 1 } });
      const [bodyOf, field] = places.user;
      includes(await refusalOf(path, bodyOf(mixed), limited), `${field}[3]: At most 1 image(s) may be provided`);
      includes(
        await promptOf(path, results[0](mixed), limited),
        `at most 1, and the newest are kept.]|${shown(B)}|three`,
      );
    });
  });
}

test("every spelling of a part that clients send is the same image", async () => {
  const [url, base64] = [dataUrl(A), A.toString("base64")];
  for (const part of [
    { type: "image_url", image_url: url },
    { image_url: url, uuid: "cat" },
    { type: "image_url", image_url: { url: base64, detail: null, format: "image/png" }, uuid: "cat" },
    { type: "input_image", image_url: { url } },
    { type: "image", image: url },
    { type: "image", url },
    { type: "image", data: base64, mimeType: "image/png" },
    { type: "image", source: { type: "base64", data: url } },
  ]) {
    includes(await promptOf(CHAT, { messages: [user([part])] }), shown(A));
    includes(await promptOf(CHAT, chat.results[0]([part])), shown(A));
  }
  assert.match(
    await refusalOf(CHAT, { messages: [user([{ type: "image_url", image_url: null, uuid: "cat" }])] }),
    /no image/,
  );
});

test("a failed result that starts with an image still says that it failed", async () => {
  const body = toolResult([DIALECTS.Messages.image(dataUrl(A))], { is_error: true });
  includes(await promptOf(MESSAGES, body), `Error: |${shown(A)}`);
});

test("an image in an agent's message is a note, in the prompt and in the list", async () => {
  const input = [{ type: "agent_message", author: "a", recipient: "b", content: [inputImage(dataUrl(A))] }];
  const { id } = await postJson(server, RESPONSES, { input });
  const { data } = await (await server.fetch(`${RESPONSES}/${id}/input_items`)).json();
  for (const each of [server.lastPrompt(), data[0].content[0].text])
    includes(each, "An agent's message holds only text.");
});

test("only a model that reads images says so", async () => {
  const { data } = await (await server.fetch("/v1/models")).json();
  assert.deepEqual(data[0].input_modalities, ["text", "image"]);
  assert.ok(!("input_modalities" in data[1]));
});

test("a batch's lines have images, and a bad one fails alone", async () => {
  const line = (url) =>
    JSON.stringify({
      custom_id: url.slice(-9),
      url: CHAT,
      method: "POST",
      body: { messages: [user([imageUrl(url)])] },
    });
  const lines = readBatch(Buffer.from(`${line(dataUrl(B))}\n${line("cat.png")}`), "test");
  const results = new BatchOutput(file("out.jsonl"), lines);
  await runBatch({ app: server.app, lines, output: results, concurrency: 2, signal: new AbortController().signal });
  includes(server.lastPrompt(), shown(B));
  const [good, bad] = readFileSync(file("out.jsonl"), "utf8")
    .trim()
    .split("\n")
    .map((each) => JSON.parse(each));
  assert.equal(good.error, null);
  assert.match(bad.error.message, /^messages\[0\].content\[0\]: Expected a data:.* starts with "cat.png"/);
});

describe("memory", () => {
  const large = (seed) => squarePng(seed, 200);
  const size = dataUrl(large(1)).length;
  const within = (bounds) => seeingServer("", { app: { bounds: { ...UNBOUNDED, ...bounds } } });
  const isStored = async (to, { id }) => (await to.fetch(`${RESPONSES}/${id}`)).ok;
  const turn = (to, seed, previous, more) =>
    postJson(to, RESPONSES, {
      input: [user([inputImage(dataUrl(large(seed)))])],
      previous_response_id: previous?.id,
      ...more,
    });

  test("a file counts beside the body that it came in", async () => {
    const body = chat.results[0]([imageUrl(dataUrl(large(1)))]);
    const tight = within({ requestBytes: 2.5 * size });
    await postJson(tight, CHAT, { ...body, model: "blind" });
    assert.equal((await postJson(tight, CHAT, body, 400)).error.code, "request_too_large");
  });

  test("a stored conversation keeps its images, and lists them so that they can be sent again", async () => {
    const first = await postJson(
      server,
      RESPONSES,
      DIALECTS.Responses.results[0]([imageUrl(dataUrl(A)), { type: "input_file" }]),
    );
    const { id } = await postJson(server, RESPONSES, {
      input: [user([inputImage(dataUrl(B))])],
      previous_response_id: first.id,
    });
    const prompt = server.lastPrompt();
    for (const image of [A, B]) includes(prompt, shown(image));
    const { data } = await (await server.fetch(`${RESPONSES}/${id}/input_items?order=asc`)).json();
    assert.deepEqual(data[2].output[0], { type: "input_image", image_url: dataUrl(A), detail: "auto" });
    assert.deepEqual(data.at(-1).content, [{ type: "input_image", image_url: dataUrl(B), detail: "high" }]);
    assert.equal(await promptOf(RESPONSES, { input: data }), prompt);
    assert.match(
      await refusalOf(RESPONSES, { input: "Hi", previous_response_id: id, model: "blind" }),
      /^previous_response_id/,
    );
  });

  test("the store counts an image once for its conversation, until the last turn that has it goes", async () => {
    const small = within({ storedCharacters: 3.5 * size });
    const other = await postJson(small, RESPONSES, { input: "Hi" });
    const chain = [];
    for (const seed of [1, 2, 3]) chain.push(await turn(small, seed, chain.at(-1)));
    assert.ok(await isStored(small, other));
    const next = await turn(small, 4);
    assert.deepEqual(await Promise.all([...chain, next].map((each) => isStored(small, each))), [
      false,
      false,
      false,
      true,
    ]);
    for (const seed of [5, 6]) await turn(small, seed);
    assert.ok(await isStored(small, next));
  });

  test("a stored conversation cannot outgrow a request's memory", async () => {
    const tight = within({ requestBytes: 6 * size });
    const second = await turn(tight, 2, await turn(tight, 1));
    await assert.rejects(turn(tight, 3, second), /request_too_large/);
  });

  test("a model that reads only text stores none of a result's image", async () => {
    const small = within({ storedCharacters: size / 2 });
    const other = await postJson(small, RESPONSES, { input: "Hi" });
    await postJson(small, RESPONSES, {
      ...DIALECTS.Responses.results[0]([inputImage(dataUrl(large(1)))]),
      model: "blind",
    });
    assert.ok(await isStored(small, other));
  });
});

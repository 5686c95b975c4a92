// The real app over a fake engine, for a model that reads images. In its prompt, an image is its size and checksum.

import { crc32 } from "node:zlib";
import { createApp } from "../../api/app.ts";
import { createChatFormat } from "../../engine/chat/chat-format.ts";
import { createServedModel } from "../../engine/frontend/served-model.ts";
import { createInputTasks } from "../../engine/inputs/tasks.ts";
import { Refusal } from "../../engine/refusal.ts";
import { byteVocabulary, END, tokensOf } from "./byte-vocabulary.ts";
import { fakeEngine } from "./fake-engine.ts";
import { TEMPLATE } from "./template.ts";
import { noisePng } from "./tiny-tower.ts";

export const squarePng = (seed, side = 8) => noisePng(seed, side, side);

export const dataUrl = (file) => `data:image/png;base64,${file.toString("base64")}`;
/** What stands in the prompt for this file. */
export const shown = (file) => `[image ${file.length} ${crc32(file)}]`;
/** A file that the processor refuses. */
export const BROKEN = Buffer.from("broken");

function asText({ parts, ...message }) {
  const broken = parts?.find((part) => part.source && BROKEN.equals(part.source));
  if (broken) throw new Refusal("The image is broken.", broken.path);
  return parts
    ? { ...message, text: parts.map((part) => (part.source ? shown(part.source) : part)).join("|") }
    : message;
}

/** No name resolves and no address is public, so only a host that a test lists is ever connected to. */
const OFFLINE = { resolve: async () => [], isPublic: () => false };

/** `says` is a text, or a function from the prompt to one. It also serves "blind", a model that reads only text. */
export function seeingServer(says = "Fine.", { media, network = OFFLINE, app: appOptions } = {}) {
  const vocabulary = byteVocabulary();
  const chat = { defaultTemplateArguments: {}, toolStrictLevel: "auto" };
  const tasks = createInputTasks(
    vocabulary,
    createChatFormat({ ...chat, template: TEMPLATE, vocabulary, checkGrammar() {} }),
  );
  const client = fakeEngine((job) => [
    ...tokensOf(typeof says === "string" ? says : says(tasks.detokenize(job.prompt))),
    END,
  ]);
  client.largestTile = 1;
  const requests = [];
  const processor = {
    async run(task, [first, ...rest]) {
      if (task === "prepareChat") requests.push(first);
      return tasks[task](first.messages ? { ...first, messages: first.messages.map(asText) } : first, ...rest);
    },
    close: async () => {},
  };
  const file = { path: "", samplingDefaults: {}, endTokens: [], chatTemplate: TEMPLATE };
  const parts = { chatTemplate: TEMPLATE, vocabulary, client, chat, processor, media, network };
  const vision = { path: "", processor: "qwen", settings: {}, bidirectional: false };
  const models = [
    createServedModel({ ...parts, names: ["test"], file: { ...file, vision } }),
    createServedModel({ ...parts, names: ["blind"], file, whyTextOnly: "It has no eyes." }),
  ];
  const app = createApp({
    models,
    version: "1",
    promptTokensDetails: false,
    reasoningField: "reasoning",
    ...appOptions,
  });
  return {
    app,
    requests,
    fetch: (path, init) => app(new Request(new URL(path, "http://127.0.0.1"), init)),
    lastPrompt: () => tasks.detokenize(client.sequences.at(-1).job.prompt),
  };
}

// The real app in the test's own process, over a fake engine.

import { createApp } from "../../api/app.ts";
import { createChatFormat } from "../../engine/chat/chat-format.ts";
import { createServedModel } from "../../engine/frontend/served-model.ts";
import { createInputTasks } from "../../engine/inputs/tasks.ts";
import { byteVocabulary, END, tokensOf } from "./byte-vocabulary.ts";
import { fakeEngine } from "./fake-engine.ts";
import { TEMPLATE } from "./template.ts";

/** The fault that tests stage on purpose is not printed. */
const log = { request() {}, fault: (report) => void (report.includes("The engine crashed") || console.error(report)) };

/**
 * The real app, model, template and parser in this thread, over a fake engine and a vocabulary of bytes.
 * `says` is a text (the end of the turn is added), a script for fakeEngine, or a function from a job to either.
 */
export function fakeServer(says = "Fine.", options = {}) {
  const { template = TEMPLATE, vocabulary = byteVocabulary(options.words), samplingDefaults = {} } = options;
  const engine = fakeEngine((job) => {
    const script = typeof says === "function" ? says(job) : says;
    return typeof script === "string" ? [...tokensOf(script), END] : script;
  }, options);
  const chat = { defaultTemplateArguments: {}, toolStrictLevel: "auto", ...options.chat };
  const chatTemplate = template ?? undefined;
  const format = createChatFormat({ ...chat, template: chatTemplate, vocabulary, checkGrammar: () => undefined });
  const tasks = createInputTasks(vocabulary, format);
  /** The neutral requests that dialects made. */
  const requests = [];
  const processor = {
    async run(task, inputs) {
      if (task === "prepareChat") requests.push(inputs[0]);
      return tasks[task](...inputs);
    },
    close: async () => {},
  };
  const file = { path: "", samplingDefaults, endTokens: [], chatTemplate };
  const model = createServedModel({ names: ["test"], file, chatTemplate, vocabulary, client: engine, chat, processor });
  const settings = { models: [model], version: "1.2.3", promptTokensDetails: false, reasoningField: "reasoning" };
  const app = createApp({ ...settings, log, ...options.app });
  return {
    app,
    model,
    engine,
    requests,
    fetch: (path, init) => app(new Request(new URL(path, "http://127.0.0.1"), init)),
    lastJob: () => engine.sequences.at(-1).job,
    lastPrompt: () => tasks.detokenize(engine.sequences.at(-1).job.prompt),
  };
}

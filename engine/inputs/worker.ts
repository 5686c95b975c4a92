// The entry of an input worker thread.

import { parentPort, workerData } from "node:worker_threads";
import { restoreSources } from "../../common/exact-json.ts";
import { createChatFormat } from "../chat/chat-format.ts";
import { attachVocabulary } from "../tokenizer/gguf-vocabulary.ts";
import { createInputTasks } from "./tasks.ts";
import { type Assignment, outcomeOf, type WorkerSetup } from "./worker-messages.ts";

const setup = workerData as WorkerSetup;
const vocabulary = attachVocabulary(setup.vocabulary);
const format = createChatFormat({ ...setup.chat, vocabulary, checkGrammar: (lark) => vocabulary.checkGrammar(lark) });
const tasks = createInputTasks(vocabulary, format);

parentPort?.on("message", ({ task, inputs, sources }: Assignment) => {
  restoreSources(sources);
  parentPort?.postMessage(outcomeOf(() => Reflect.apply(tasks[task], tasks, inputs)));
});

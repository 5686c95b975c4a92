// The entry of an input worker thread.

import { parentPort, workerData } from "node:worker_threads";
import { restoreSources } from "../../common/exact-json.ts";
import { createChatFormat } from "../chat/chat-format.ts";
import { attachVocabulary } from "../tokenizer/gguf-vocabulary.ts";
import { KnownFiles } from "./images/known-files.ts";
import { filesIn, withoutFiles } from "./images/lent-files.ts";
import { createInputTasks, type TokenRuns } from "./tasks.ts";
import { type Assignment, outcomeOf, type WorkerData } from "./worker-messages.ts";

const setup = workerData as WorkerData;
const vocabulary = attachVocabulary(setup.vocabulary);

function checkpoint(): void {
  if (Atomics.load(setup.abandoned, 0) !== 0) throw new Error("The task was abandoned.");
}

function checkGrammar(lark: string): string | undefined {
  checkpoint();
  return vocabulary.checkGrammar(lark);
}

const format = createChatFormat({ ...setup.chat, vocabulary, checkGrammar });
const knownFiles = new KnownFiles(setup.knownFiles);
const tasks = createInputTasks(vocabulary, format, { checkpoint, vision: setup.vision, knownFiles });

/** The arrays of tokens in a result, which are moved and not copied. */
function buffersIn(value: unknown): ArrayBuffer[] {
  const arrays: readonly unknown[] = Array.isArray(value) ? value : ((value as Partial<TokenRuns>).runs ?? []);
  return arrays.flatMap((array) => (ArrayBuffer.isView(array) ? [array.buffer as ArrayBuffer] : []));
}

parentPort?.on("message", ({ task, inputs, sources }: Assignment) => {
  restoreSources(sources);
  const outcome = outcomeOf(() => withoutFiles(Reflect.apply(tasks[task], tasks, inputs), filesIn(inputs)));
  parentPort?.postMessage(outcome, outcome.kind === "done" ? buffersIn(outcome.value) : []);
});

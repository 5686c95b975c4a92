// The entry of an input worker thread.

import { parentPort, workerData } from "node:worker_threads";
import { restoreSources } from "../../common/exact-json.ts";
import { createChatFormat } from "../chat/chat-format.ts";
import { attachVocabulary } from "../tokenizer/gguf-vocabulary.ts";
import { asUser } from "../tokenizer/users.ts";
import { KnownFiles } from "./images/known-files.ts";
import { buffersToMove, filesInResult, inputsWith, resultWith } from "./images/moved-files.ts";
import { createInputTasks, type TokenRuns } from "./tasks.ts";
import { type Assignment, outcomeOf, type WorkerData } from "./worker-messages.ts";

const setup = workerData as WorkerData;
const { users } = setup.vocabulary;
const vocabulary = asUser(users, () => attachVocabulary(setup.vocabulary));

function checkpoint(): void {
  if (Atomics.load(setup.abandoned, 0) !== 0) throw new Error("The task was abandoned.");
}

function checkGrammar(lark: string): string | undefined {
  checkpoint();
  return vocabulary.checkGrammar(lark);
}

const format = asUser(users, () => createChatFormat({ ...setup.chat, vocabulary, checkGrammar }));
const knownFiles = new KnownFiles(setup.knownFiles);
const tasks = asUser(users, () =>
  createInputTasks(vocabulary, format, { checkpoint, vision: setup.vision, knownFiles }),
);

/** The arrays of tokens and the files in a result, which are moved and not copied. */
function buffersIn(value: unknown): ArrayBuffer[] {
  const arrays: readonly unknown[] = Array.isArray(value) ? value : ((value as Partial<TokenRuns>).runs ?? []);
  return buffersToMove([...arrays.filter(ArrayBuffer.isView), ...filesInResult(value)]);
}

parentPort?.on("message", ({ task, inputs, sources }: Assignment) => {
  restoreSources(sources);
  const outcome = outcomeOf(() =>
    resultWith(
      DataView,
      asUser(users, () => Reflect.apply(tasks[task], tasks, inputsWith(Uint8Array, inputs))),
    ),
  );
  parentPort?.postMessage(outcome, outcome.kind === "done" ? buffersIn(outcome.value) : []);
});

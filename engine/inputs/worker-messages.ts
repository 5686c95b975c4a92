// The messages between the HTTP thread and an input worker.

import type { Sources } from "../../common/exact-json.ts";
import type { ChatOptions } from "../chat/chat-format.ts";
import { Refusal } from "../refusal.ts";
import type { GgufVocabulary } from "../tokenizer/gguf-vocabulary.ts";
import type { ImageProcessor } from "./images/settings.ts";
import { PromptTooLong } from "./prompt-too-long.ts";
import type { InputTasks } from "./tasks.ts";

export interface WorkerSetup {
  readonly vocabulary: GgufVocabulary["shared"];
  readonly chat: Omit<ChatOptions, "vocabulary" | "checkGrammar">;
  /** Absent if the model reads only text. */
  readonly vision?: ImageProcessor;
}

export interface WorkerData extends WorkerSetup {
  /** One shared number, which is set when nobody waits for the task in hand any more. */
  readonly abandoned: Int32Array;
  readonly knownFiles: SharedArrayBuffer;
}

export interface Assignment {
  readonly task: keyof InputTasks;
  readonly inputs: readonly unknown[];
  /** How the JSON among the inputs was written. */
  readonly sources: Sources;
}

/** Errors lose their class between threads, so they cross as their constructor's arguments. */
export type TaskOutcome =
  | { readonly kind: "done"; readonly value: unknown }
  | { readonly kind: "too-long"; readonly parts: ConstructorParameters<typeof PromptTooLong> }
  | { readonly kind: "refused"; readonly parts: ConstructorParameters<typeof Refusal> }
  | { readonly kind: "failed"; readonly report: string };

export function outcomeOf(work: () => unknown): TaskOutcome {
  try {
    return { kind: "done", value: work() };
  } catch (error) {
    if (error instanceof PromptTooLong) {
      return { kind: "too-long", parts: [error.tokens, error.contextLength, error.atLeast] };
    }
    if (error instanceof Refusal) return { kind: "refused", parts: [error.message, error.field, error.code] };
    return { kind: "failed", report: (error instanceof Error && error.stack) || String(error) };
  }
}

export function resultOf(outcome: TaskOutcome): unknown {
  switch (outcome.kind) {
    case "done":
      return outcome.value;
    case "too-long":
      throw new PromptTooLong(...outcome.parts);
    case "refused":
      throw new Refusal(...outcome.parts);
    case "failed":
      throw new Error("Preparing the prompt failed.", { cause: outcome.report });
  }
}

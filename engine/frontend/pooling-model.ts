import { SetupError } from "../../common/setup-error.ts";
import type { Pooling } from "../../models/metadata/pooling.ts";
import type { PoolingRunner, Runner } from "../client/engine-client.ts";
import { PromptPool } from "../inputs/input-workers.ts";
import { jinjaPrompt } from "../inputs/pooling/pair-prompt.ts";
import { createModel, type Model, type ModelOptions } from "./served-model.ts";
import { createPooler } from "./text-pooler.ts";

export interface PoolingModelOptions extends Pick<ModelOptions, "names" | "file" | "vocabulary"> {
  readonly pooling: Pooling;
  readonly runner: Runner & PoolingRunner;
  /** The operator's template for a pair. */
  readonly template: string | undefined;
  log(line: string): void;
}

/** A reranker's own chat template counts only if it was written for pairs. Most are left over from a chat model. */
function scoreTemplate({ pooling, template, file }: PoolingModelOptions): string | undefined {
  if (pooling.mode !== "rank") return undefined;
  const forPairs = (source: string | undefined): boolean => /["']document["']/.test(source ?? "");
  const source = template ?? (forPairs(file.chatTemplate) ? file.chatTemplate : undefined);
  if (source === undefined) return undefined;
  const pair = { query: crypto.randomUUID(), document: crypto.randomUUID() };
  const shown = (): string => JSON.stringify(jinjaPrompt(source)(pair, {}));
  try {
    if (Object.values(pair).every((text) => shown().includes(text))) return source;
  } catch (error) {
    throw new SetupError(`The reranker's chat template does not work: ${(error as Error).message}`);
  }
  throw new SetupError("A reranker's chat template must show the messages whose roles are query and document.");
}

/** A model that embeds or reranks, and does not generate. It takes charge of the runner. */
export function createPoolingModel(options: PoolingModelOptions): Model {
  const { pooling, runner, vocabulary } = options;
  const format = { pooling, contextLength: runner.contextLength, template: scoreTemplate(options) };
  if (pooling.mode === "rank" && !(format.template ?? pooling.prompt ?? pooling.separator)) {
    options.log(
      "A query and its document are joined as they are. If the model expects a prompt, give --chat-template.",
    );
  }
  const chat = { defaultTemplateArguments: {}, toolStrictLevel: "auto", template: undefined } as const;
  const preparer = new PromptPool({ vocabulary: vocabulary.shared, chat });
  const base = createModel({ ...options, chatTemplate: undefined, chat, preparer });
  return {
    ...base,
    family: pooling.mode === "rank" ? "reranker" : `embedder, ${pooling.mode} pooling`,
    get healthy(): boolean {
      return runner.healthy;
    },
    get stats(): Runner["stats"] {
      return runner.stats;
    },
    tokenizer: {
      ...base.tokenizer,
      // The tokens that the text would be embedded as, so that they can be counted, or sent in its place.
      encode: (text, framed, signal) => preparer.run("tokenizeInput", [pooling, text, framed], signal),
    },
    generator: undefined,
    pooler: createPooler({ format, runner, preparer, meter: base.meter }),
  };
}

// Assembles a served model that embeds or reranks.

import { SetupError } from "../../common/setup-error.ts";
import type { Pooling } from "../../models/metadata/pooling.ts";
import type { EngineClient, PoolingClient } from "../client/engine-client.ts";
import { InputWorkers } from "../inputs/input-workers.ts";
import { jinjaPrompt } from "../inputs/pooling/pair-prompt.ts";
import { createServedModel, held, type ServedModel, type ServedModelOptions } from "./served-model.ts";
import { createTextPooler } from "./text-pooler.ts";

export interface PoolingModelOptions extends Pick<ServedModelOptions, "names" | "file" | "vocabulary" | "onClosed"> {
  readonly pooling: Pooling;
  readonly client: EngineClient & PoolingClient;
  /** The operator's template for a pair. */
  readonly template: string | undefined;
  /** Whether an input that is too long is cut, if its request does not say. */
  readonly truncates?: boolean;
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

/** A model that embeds or reranks, and does not generate. It owns the engine client. */
export function createPoolingModel(options: PoolingModelOptions): ServedModel {
  const { pooling, client, vocabulary, truncates } = options;
  const format = { pooling, contextLength: client.contextLength, template: scoreTemplate(options), truncates };
  const reranks = pooling.classes?.labels.length === 1;
  if (reranks && !(format.template ?? pooling.prompt ?? pooling.separator)) {
    options.log(
      "A query and its document are joined as they are. If the model expects a prompt, give --chat-template.",
    );
  }
  const chat = { defaultTemplateArguments: {}, toolStrictLevel: "auto", template: undefined } as const;
  const processor = new InputWorkers({ vocabulary: vocabulary.shared, chat });
  const base = createServedModel({ ...options, chatTemplate: undefined, chat, processor });
  // Assigned and not spread, so that the state stays live.
  return Object.assign(base, {
    family: pooling.classes ? (reranks ? "reranker" : "classifier") : `embedder, ${pooling.mode} pooling`,
    tokenizer: {
      ...base.tokenizer,
      // The tokens that the text would be embedded as, so that they can be counted, or sent in its place.
      encode: (text, framed, caller) => held(processor.run("tokenizeInput", [pooling, text, framed], caller), caller),
    },
    generator: undefined,
    pooler: createTextPooler({ format, client, processor, metrics: base.metrics }),
  } satisfies Partial<ServedModel>);
}

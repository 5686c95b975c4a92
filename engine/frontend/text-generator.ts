// Chat and completions: prepares the inputs, submits the jobs, and returns the running reply.

import type { ModelFile } from "../../models/metadata/model-file.ts";
import { createParser } from "../chat/chat-format.ts";
import { budgetAfter } from "../chat/constraints/thinking-budget.ts";
import type { ChatRequest } from "../chat/request.ts";
import type { EngineClient } from "../client/engine-client.ts";
import type { Format } from "../grammar/format.ts";
import type { Caller } from "../inputs/caller.ts";
import { checkTokens } from "../inputs/check-tokens.ts";
import { gapEnds } from "../inputs/fill-in-middle.ts";
import type { InputProcessor } from "../inputs/input-workers.ts";
import type { ImageReader } from "../inputs/media/read-images.ts";
import { type GenerationParams, planJobs } from "../inputs/plan-jobs.ts";
import type { RawShape } from "../inputs/tasks.ts";
import { truncated } from "../inputs/truncation.ts";
import type { RequestMetrics } from "../metrics/request-metrics.ts";
import type { ChoicePlan } from "../outputs/choice-reader.ts";
import type { Reply } from "../outputs/event.ts";
import { createRawParser } from "../outputs/raw-parser.ts";
import { type ReplyEngine, type ReplyPlan, RunningReply } from "../outputs/running-reply.ts";
import type { AdapterFile } from "../protocol/job.ts";
import { detokenize } from "../tokenizer/detokenize.ts";
import type { Vocabulary } from "../tokenizer/vocabulary.ts";

export interface CompletionRequest extends RawShape {
  readonly prompts: readonly string[] | readonly (readonly number[])[];
  /** Whether a text prompt gets the start token that its model expects. */
  readonly addStart: boolean;
  readonly echo: boolean;
  readonly format?: Format;
  readonly thinkingBudget?: number;
}

/** Each method throws its Refusal, if any, before work begins. Aborting the caller's signal cancels the reply. */
export interface TextGenerator {
  chat(request: ChatRequest, generation: GenerationParams, caller: Caller): Promise<Reply>;
  /** The reply's choices are in order of prompt, and then of choice. */
  complete(request: CompletionRequest, generation: GenerationParams, caller: Caller): Promise<Reply>;
}

/** The LoRA adapter that a generator applies. */
export interface AdapterUse {
  readonly file: AdapterFile;
  readonly metrics: RequestMetrics;
  /** Keeps it loaded until what this gives is called. */
  lease(): () => void;
}

export interface GeneratorParts {
  readonly file: Pick<ModelFile, "samplingDefaults" | "endTokens">;
  readonly vocabulary: Vocabulary;
  readonly client: EngineClient;
  readonly processor: InputProcessor;
  readonly metrics: RequestMetrics;
  readonly readImages: ImageReader;
}

const areTexts = (prompts: CompletionRequest["prompts"]): prompts is readonly string[] =>
  typeof prompts[0] === "string";

export function createTextGenerator(parts: GeneratorParts, use?: AdapterUse): TextGenerator {
  const { file, vocabulary, client, processor, readImages } = parts;
  const { metrics, file: adapter } = use ?? { metrics: parts.metrics };
  const { contextLength } = client;
  const limits = { contextLength, vocabularySize: vocabulary.size, samplingDefaults: file.samplingDefaults };
  // Native code trusts every id in a job, and a generation config may name one that the weights lack.
  const configuredEnds = file.endTokens.filter((token) => token >= 0 && token < vocabulary.size);
  // Parsers hide the tokens that their vocabulary calls control tokens.
  const revealing: Vocabulary = Object.create(vocabulary, { isControl: { value: () => false } });
  const shownBy = (generation: GenerationParams): Vocabulary =>
    (generation.showsControlTokens ?? file.samplingDefaults.showsControlTokens) ? revealing : vocabulary;
  const textOf = (prompt: string | readonly number[]): string =>
    typeof prompt === "string" ? prompt.toWellFormed() : detokenize(vocabulary, prompt);
  const reading = (generation: GenerationParams): Pick<ChoicePlan, "vocabulary" | "stop" | "stopTokens"> => ({
    vocabulary,
    stop: { strings: generation.stopStrings ?? [], kept: generation.keepsStop ?? false },
    stopTokens: generation.stopTokens ?? [],
  });

  const spaced = (format: Format | undefined): Format | undefined =>
    format?.kind === "json" && file.samplingDefaults.compactJson
      ? { ...format, whitespace: format.whitespace ?? "" }
      : format;
  const bannedBy = ({ badWords }: GenerationParams, caller: Caller): Promise<number[][]> | undefined =>
    badWords && processor.run("bannedPhrases", [badWords], caller);

  async function leased(start: (engine: ReplyEngine) => Promise<Reply>): Promise<Reply> {
    const onOver = use?.lease();
    try {
      return await start({ client, metrics, arrived: performance.now(), onOver });
    } catch (error) {
      onOver?.();
      throw error;
    }
  }

  async function chat(
    sent: ChatRequest,
    generation: GenerationParams,
    caller: Caller,
    engine: ReplyEngine,
  ): Promise<Reply> {
    const request = await readImages({ ...sent, format: spaced(sent.format) }, caller);
    const banned = await bannedBy(generation, caller);
    const { listsTokens = false, scoresAll = false, promptLogprobs, showsPrompt } = generation;
    const { parser, dropped, text, ...prepared } = await processor.run(
      "prepareChat",
      [request, contextLength, showsPrompt],
      caller,
    );
    // A grammar and a parser know their family's end tokens. The generation config may add to those.
    const endTokens = [...prepared.endTokens, ...configuredEnds];
    const jobs = planJobs({ ...prepared, endTokens, banned, adapter }, generation, limits)();
    const plans = jobs.values().map(
      (job): ChoicePlan => ({
        ...reading(generation),
        job,
        parser: createParser(parser, shownBy(generation)),
        showsEnd: (token: number) => generation.keepsStop === true && !endTokens.includes(token),
        scores: scoresAll ? "list" : "content",
        listsTokens: listsTokens || scoresAll,
        promptAlternatives: promptLogprobs,
      }),
    );
    caller.hold(2 * (text?.length ?? 0));
    const plan: ReplyPlan = {
      kind: "chat",
      choices: jobs.length,
      prompts: [{ tokens: prepared.prompt, text }],
      plans,
      dropped,
    };
    return new RunningReply(engine, plan, caller);
  }

  async function complete(
    { prompts, addStart, echo, format: asked, thinkingBudget, suffix, truncation }: CompletionRequest,
    generation: GenerationParams,
    caller: Caller,
    engine: ReplyEngine,
  ): Promise<Reply> {
    const format = spaced(asked);
    const { grammar, dropped } = format ? await processor.run("rawGrammar", [format], caller) : {};
    const banned = await bannedBy(generation, caller);
    const budget =
      thinkingBudget === undefined ? undefined : await processor.run("rawThinking", [thinkingBudget], caller);
    const tokenized = areTexts(prompts)
      ? await processor.run("tokenizeTexts", [prompts, addStart, contextLength, { suffix, truncation }], caller)
      : prompts.map((prompt) => truncated([prompt], truncation).next().value as readonly number[]);
    const endTokens = [...vocabulary.ends, ...configuredEnds, ...(suffix === undefined ? [] : gapEnds(vocabulary))];
    const scoresPrompt = echo && generation.logprobs !== undefined;
    const { listsTokens = false, promptLogprobs } = generation;
    let promptTokens = 0;
    const planned = tokenized.map((prompt) => {
      promptTokens += prompt.length;
      checkTokens(prompt, vocabulary.size, ["messages"]);
      const thinking = budget && { thinking: budgetAfter(prompt, budget) };
      return planJobs({ prompt, endTokens, grammar, scoresPrompt, banned, adapter, ...thinking }, generation, limits);
    });
    if (areTexts(prompts)) caller.hold(promptTokens * Int32Array.BYTES_PER_ELEMENT);
    const plans = planned.values().flatMap((jobs, index) => {
      const tokens = tokenized[index] ?? [];
      const shown = tokens.length === truncation?.tokens ? [...tokens] : (prompts[index] ?? "");
      const echoed = echo ? textOf(shown) : undefined;
      return jobs().map(
        (job): ChoicePlan => ({
          ...reading(generation),
          job,
          parser: createRawParser(shownBy(generation)),
          showsEnd: () => generation.keepsStop === true,
          scores: "all",
          listsTokens,
          promptAlternatives: promptLogprobs,
          echo: echoed,
        }),
      );
    });
    const choices = prompts.length * (generation.choices ?? 1);
    return new RunningReply(
      engine,
      { kind: "completion", choices, prompts: tokenized.map((tokens) => ({ tokens })), plans, dropped },
      caller,
    );
  }

  return {
    chat: (...inputs) => leased((engine) => chat(...inputs, engine)),
    complete: (...inputs) => leased((engine) => complete(...inputs, engine)),
  };
}

// Turns the texts of an embedding or reranking request into token inputs, truncated if it asks.

import { type Pooling, QWEN3_RERANKER } from "../../../models/metadata/pooling.ts";
import type { PoolingInput } from "../../protocol/pooling-job.ts";
import { Refusal } from "../../refusal.ts";
import { detokenize } from "../../tokenizer/detokenize.ts";
import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import { checkTokens } from "../check-tokens.ts";
import { JOINED, jinjaPrompt, type PairPrompt, placeholderPrompt, unwrapQwen3 } from "./pair-prompt.ts";
import type { EmbedOptions, ScoreOptions, TextPair } from "./request.ts";
import { read, type TokenizedText } from "./text-reader.ts";

/** All that decides a model's inputs, besides its vocabulary. Plain data, so that it can go to a worker. */
export interface InputFormat {
  readonly pooling: Pooling;
  readonly contextLength: number;
  /** A Jinja template for a pair, in place of the model's own way. */
  readonly template?: string;
  /** Whether an input that is too long is cut, if its request does not say. */
  readonly truncates?: boolean;
}

/** Turns one request's texts into inputs that fit. Truncation only ever cuts the client's text, never its frame. */
export class InputWriter {
  private readonly limit: number;
  readonly opening: readonly number[];
  readonly closing: readonly number[];
  private readonly prompt: PairPrompt | undefined;

  constructor(
    private readonly vocabulary: Vocabulary,
    private readonly format: InputFormat,
    private readonly options: EmbedOptions & ScoreOptions,
  ) {
    const { pooling, contextLength, template } = format;
    const { truncateTo = -1, framed = true } = options;
    if (truncateTo > contextLength) {
      throw new Refusal(`${truncateTo} is over this model's ${contextLength} tokens. Lower it, or send -1.`, [
        "truncateTo",
      ]);
    }
    this.limit = truncateTo < 0 ? contextLength : truncateTo;
    this.opening = framed && vocabulary.addsBos && vocabulary.bos !== undefined ? [vocabulary.bos] : [];
    this.closing = framed && pooling.closer !== undefined ? [pooling.closer] : [];
    if (template !== undefined) this.prompt = jinjaPrompt(template);
    else if (pooling.prompt !== undefined) this.prompt = placeholderPrompt(pooling.prompt);
  }

  /** `most` cuts the text itself, whether or not the whole input may be truncated. */
  single(input: string | readonly number[], index: number, most?: number): PoolingInput {
    if (typeof input !== "string") {
      checkTokens(input, this.vocabulary.size, ["inputs", index]);
      return this.fit([{ text: "", tokens: input, whole: true }], index, ([ids]) => ({ tokens: ids?.tokens ?? [] }));
    }
    const { prefix } = this.options;
    if (prefix) return this.prefixed(prefix, input, index);
    return this.fit([this.read(input, most)], index, ([text]) => ({ tokens: this.frame(text?.tokens ?? []) }));
  }

  /** The two are tokenised as one text, as sentence-transformers does, and then the prefix's tokens are set apart. */
  private prefixed(prefix: string, text: string, index: number): PoolingInput {
    const [own, joint] = [this.encode(prefix), this.read(prefix + text, undefined)];
    const lacksStart = !joint.whole && this.options.truncationSide === "left";
    const begins = lacksStart ? this.encode(prefix + text.slice(0, 64)) : joint.tokens;
    const differs = own.findIndex((token, at) => token !== begins[at]);
    const kept = differs < 0 ? own : own.slice(0, differs);
    const rest = lacksStart ? joint : { ...joint, tokens: joint.tokens.slice(kept.length) };
    const unpooled = this.format.pooling.prefixes?.pooled === false ? this.opening.length + own.length : undefined;
    return this.fit([rest], index, ([cut]) => ({ tokens: this.frame([...kept, ...(cut?.tokens ?? [])]), unpooled }));
  }

  pair(sent: TextPair, index: number): PoolingInput {
    const { queryTokens, documentTokens, templateArguments = {} } = this.options;
    const { separator, segments } = this.format.pooling;
    const unwrapped = this.vocabulary.marker("<|im_start|>") === undefined ? undefined : unwrapQwen3(sent);
    const { query, document } = unwrapped?.pair ?? sent;
    const prompt = unwrapped ? placeholderPrompt(QWEN3_RERANKER.prompt) : this.prompt;
    const variables = unwrapped ? { instruction: unwrapped.instruction } : templateArguments;
    const texts = [this.read(query, queryTokens), this.read(document, documentTokens)];
    return this.fit(texts, index, (readings) => {
      const [first, second] = readings as [TokenizedText, TokenizedText];
      if (!prompt && separator) {
        const secondSegment = segments ? this.opening.length + first.tokens.length + separator.length : undefined;
        return { tokens: this.frame([...first.tokens, ...separator, ...second.tokens]), secondSegment };
      }
      const spans = (prompt ?? placeholderPrompt(JOINED))({ query: first.text, document: second.text }, variables);
      const tokens = this.vocabulary.encode(spans);
      // A prompt writes its own markers.
      return { tokens: prompt ? tokens : this.frame(tokens) };
    });
  }

  private frame(tokens: readonly number[]): number[] {
    return [...this.opening, ...tokens, ...this.closing];
  }

  private readonly encode = (text: string): number[] => this.vocabulary.encode([{ text, trusted: false }]);

  private read(text: string, most: number | undefined): TokenizedText {
    const { encode } = this;
    if (most === undefined) return read(encode, text, this.limit, this.options.truncationSide === "left");
    const reading = read(encode, text, Math.min(most, this.limit), false);
    return reading.tokens.length > most ? { ...this.cut(reading, most, "right"), whole: true } : reading;
  }

  private cut(reading: TokenizedText, length: number, side: "left" | "right" = "right"): TokenizedText {
    const { tokens: all } = reading;
    if (all.length <= length) return reading;
    const tokens = side === "left" ? all.slice(all.length - length) : all.slice(0, length);
    // A cut inside a character leaves a replacement character at the edge.
    return { ...reading, tokens, text: detokenize(this.vocabulary, tokens).replace(/^\ufffd+|\ufffd+$/g, "") };
  }

  private fit(
    whole: TokenizedText[],
    index: number,
    write: (texts: readonly TokenizedText[]) => PoolingInput,
  ): PoolingInput {
    const { truncateTo, truncationSide, refusesLong } = this.options;
    const truncates = !refusesLong && (truncateTo !== undefined || this.format.truncates);
    // More than two rounds are rare: a text can come out longer inside a prompt than alone.
    for (let texts = whole; ; ) {
      const input = write(texts);
      const { length } = input.tokens;
      if (length === 0) throw new Refusal("This input is empty. Send at least one token.", ["inputs", index]);
      if (length <= this.limit) return input;
      if (!truncates) throw this.tooLong(length, texts, index);
      const lengths = texts.map(({ tokens }) => tokens.length);
      const total = lengths.reduce((sum, each) => sum + each);
      if (total === 0) {
        throw new Refusal(`The model's own tokens around an input are already ${length}. Raise it.`, ["truncateTo"]);
      }
      const kept = shareOut(Math.max(0, total - (length - this.limit)), lengths);
      texts = texts.map((text, at) => this.cut(text, kept[at] ?? 0, truncationSide));
    }
  }

  private tooLong(length: number, texts: readonly TokenizedText[], index: number): Refusal {
    const count = texts.every(({ whole }) => whole) ? length : `more than ${this.limit}`;
    const advice = this.options.refusesLong ? "let it be truncated" : "set truncate_prompt_tokens to -1";
    return new Refusal(
      `This model's maximum context length is ${this.limit} tokens. However, your request has ${count} input ` +
        `tokens in input ${index}. Shorten it, or ${advice}.`,
      ["inputs", index],
      "context_length_exceeded",
    );
  }
}

/** How many tokens each of one or two texts keeps. The longer one loses first, as in Transformers. */
function shareOut(room: number, [first = 0, second = 0]: readonly number[]): number[] {
  const shorter = Math.min(first, second, Math.floor(room / 2));
  return first <= second ? [shorter, room - shorter] : [room - shorter, shorter];
}

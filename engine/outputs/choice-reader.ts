// Turns one choice's tokens into events, through the parser and the stop rules.

import type { Parser, Piece } from "../chat/piece.ts";
import type { Job, Progress, TokenLogprobs } from "../protocol/job.ts";
import type { Vocabulary } from "../tokenizer/vocabulary.ts";
import { BlockWriter, type StopRule } from "./block-writer.ts";
import { echoedTokens } from "./echo.ts";
import type { Block, Ending, ReplyEvent } from "./event.ts";
import { promptScores } from "./prompt-scores.ts";
import { scoredToken } from "./scored-token.ts";

/** A job, and how to read its tokens. */
export interface ChoicePlan {
  readonly job: Job;
  readonly parser: Parser;
  readonly vocabulary: Vocabulary;
  readonly stop: StopRule;
  /** The end tokens that the client asked for. */
  readonly stopTokens: readonly number[];
  /** Whether the token that ended the sequence is part of its text. */
  showsEnd(token: number): boolean;
  /**
   * Where logprobs go. Chat has those of its `content`. A completion has those of `all` the tokens that it counts,
   * shown or not, because evaluation harnesses slice them by position. With `list`, they are in the `tokens` events.
   */
  readonly scores: "content" | "all" | "list";
  /** Whether there are `tokens` events. */
  readonly listsTokens: boolean;
  /** Asks for PromptScores, with this many alternatives. */
  readonly promptAlternatives?: number;
  /** The prompt as text, if the reply starts by repeating it. */
  readonly echo?: string;
}

/** Reads one choice a token at a time, so that how a step groups the tokens changes nothing but the deltas' sizes. */
export class ChoiceReader {
  finished = false;
  outputTokens = 0;
  cachedTokens = 0;
  started = false;
  /** Whether a limit, and not the model or a stop, finished it. */
  cut = false;
  private called = false;
  private writer: BlockWriter | undefined;
  /** By position, until a piece of text claims them. */
  private readonly unclaimed = new Map<number, { token: number; logprobs: TokenLogprobs }>();

  constructor(
    private readonly choice: number,
    readonly plan: ChoicePlan,
  ) {}

  read(progress: Progress, events: ReplyEvent[]): void {
    if (!this.started) this.start(progress, events);
    const [first, before] = [events.length, this.outputTokens];
    this.parse(progress, events);
    const { listsTokens, scores, vocabulary } = this.plan;
    if (!listsTokens || this.outputTokens === before) return;
    // The engine goes on after a stop string, and those tokens are no part of the reply.
    const tokens = progress.tokens
      .slice(0, this.outputTokens - before)
      .map((token, index) =>
        scoredToken(vocabulary, token, scores === "list" ? progress.logprobs?.[index] : undefined),
      );
    const silent = !events.slice(first).some(({ type }) => type === "delta" || type === "finish");
    events.splice(first, 0, { type: "tokens", choice: this.choice, tokens, silent });
  }

  private parse(progress: Progress, events: ReplyEvent[]): void {
    const { tokens, finish } = progress;
    const { parser, stopTokens, scores } = this.plan;
    const endToken = finish === "end" ? tokens.at(-1) : undefined;
    for (let index = 0; index < tokens.length && !this.finished; index++) {
      const token = tokens[index] as number;
      const logprobs = progress.logprobs?.[index];
      const position = this.outputTokens++;
      if (logprobs && scores !== "list") this.unclaimed.set(position, { token, logprobs });
      const hidden = index === tokens.length - 1 && endToken !== undefined && !this.plan.showsEnd(token);
      if (!hidden) this.take(parser.push(token), events);
      else if (scores === "all") this.claim(position, this.enter("text", events));
    }
    if (finish && !this.finished) this.take(parser.end(finish === "length"), events);
    if (this.finished) return;
    const stopToken = stopTokens.find((token) => token === endToken);
    if (finish) this.finish(finish === "length", stopToken, events);
    else this.writer?.flush(events);
  }

  private start({ cachedTokens = 0, promptLogprobs = [] }: Progress, events: ReplyEvent[]): void {
    this.started = true;
    this.cachedTokens = cachedTokens;
    const { echo, job, vocabulary, promptAlternatives: count } = this.plan;
    const scores = count === undefined ? undefined : promptScores(vocabulary, job, promptLogprobs, count);
    events.push({ type: "start", choice: this.choice, promptScores: scores });
    if (echo === undefined) return;
    const tokens =
      job.logprobs === undefined ? [] : echoedTokens(vocabulary, job.prompt, echo, promptLogprobs, job.logprobs);
    this.enter("text", events).echo(echo, tokens);
  }

  private take(pieces: readonly Piece[], events: ReplyEvent[]): void {
    for (const piece of pieces) {
      if (piece.kind === "call") {
        this.called = true;
        this.open({ kind: "call", name: piece.name }, events);
        continue;
      }
      const writer = piece.kind === "arguments" ? (this.writer as BlockWriter) : this.enter(piece.kind, events);
      if (piece.kind === "text") this.claim(piece.position, writer);
      writer.write(piece.bytes, this.outputTokens > this.plan.job.minTokens);
      if (writer.stop !== undefined) {
        this.finish(false, writer.stop, events);
        return;
      }
    }
  }

  private claim(position: number, writer: BlockWriter): void {
    const entry = this.unclaimed.get(position);
    if (!entry) return;
    this.unclaimed.delete(position);
    writer.score(scoredToken(this.plan.vocabulary, entry.token, entry.logprobs));
  }

  private enter(kind: "text" | "reasoning", events: ReplyEvent[]): BlockWriter {
    return this.writer?.block.kind === kind ? this.writer : this.open({ kind }, events);
  }

  private open(block: Block, events: ReplyEvent[]): BlockWriter {
    this.writer?.close(events, { cut: false, allTokens: false });
    const scored = block.kind === "text" && this.plan.job.logprobs !== undefined && this.plan.scores !== "list";
    this.writer = new BlockWriter(block, this.choice, this.plan.stop, scored);
    return this.writer;
  }

  private finish(atLimit: boolean, stop: Ending["stop"], events: ReplyEvent[]): void {
    this.finished = true;
    // A client's stop token can end a turn inside a call, which must not then look ready to run.
    const cut = atLimit || this.writer?.isUnfinishedCall() === true;
    this.cut = cut;
    this.writer?.close(events, { cut, allTokens: this.plan.scores === "all" });
    const reason = cut ? "length" : this.called ? "calls" : "end";
    events.push({ type: "finish", choice: this.choice, reason, stop });
  }
}

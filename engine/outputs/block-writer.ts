// Turns the bytes of one block of a reply (text, reasoning or a call) into events.

import type { Block, ListedToken, ReplyEvent, ScoredToken } from "./event.ts";
import { StopScanner } from "./stop-scanner.ts";

export interface StopRule {
  readonly strings: readonly string[];
  /** Whether the stop string stays in the text. */
  readonly kept: boolean;
}

const STREAMING = { stream: true };

export const codePoints = (text: string): number => [...text].length;

/** Turns one block's bytes into its events: UTF-8, then stop strings, then one delta a step. */
export class BlockWriter {
  private readonly decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  private readonly scanner: StopScanner;
  private announced = false;
  private unsent = "";
  private callArguments = "";
  /** Scored tokens wait here until the first of their text is sent. */
  private waiting: ScoredToken[] = [];
  private decodedPoints = 0;
  private sentPoints = 0;
  /** The stop string that ended this block. */
  stop: string | undefined;

  constructor(
    readonly block: Block,
    private readonly choice: number,
    private readonly stopRule: StopRule,
    private readonly scored: boolean,
  ) {
    this.scanner = new StopScanner(block.kind === "text" ? stopRule.strings : []);
  }

  /** Starts the block with text that no stop string applies to. */
  echo(text: string, tokens: readonly ScoredToken[]): void {
    this.unsent = text;
    this.waiting = [...tokens];
    this.decodedPoints = codePoints(text);
  }

  /** Notes that the next bytes are the first of this token's. */
  score(token: ListedToken): void {
    this.waiting.push({ ...token, offset: this.decodedPoints });
  }

  write(bytes: Uint8Array, mayStop: boolean): void {
    const decoded = this.decoder.decode(bytes, STREAMING);
    if (this.block.kind === "call") this.callArguments += decoded;
    if (this.scored) this.decodedPoints += codePoints(decoded);
    const { text, stop } = this.scanner.push(decoded, mayStop);
    this.unsent += stop !== undefined && this.stopRule.kept ? text + stop : text;
    this.stop = stop;
  }

  isUnfinishedCall(): boolean {
    if (this.block.kind !== "call") return false;
    try {
      JSON.parse(this.callArguments);
      return false;
    } catch {
      return true;
    }
  }

  /** Ends a step. */
  flush(events: ReplyEvent[]): void {
    if (this.scored) this.sentPoints += codePoints(this.unsent);
    const due = this.waiting.findLastIndex((token) => token.offset < this.sentPoints) + 1;
    this.send(events, due);
  }

  /** `allTokens` also reports the scored tokens whose text was never sent, such as those of a stop string. */
  close(events: ReplyEvent[], { cut, allTokens }: { cut: boolean; allTokens: boolean }): void {
    if (this.stop === undefined) this.unsent += this.scanner.release() + this.decoder.decode();
    if (allTokens) this.send(events, this.waiting.length);
    else this.flush(events);
    if (this.announced) events.push({ type: "close", choice: this.choice, cut });
  }

  private send(events: ReplyEvent[], dueTokens: number): void {
    const { block, choice, unsent: text } = this;
    const hasDelta = text !== "" || dueTokens > 0;
    // A text that turns out empty leaves no block, but a call is one from its name on.
    if (!this.announced && (hasDelta || block.kind === "call")) {
      events.push({ type: "open", choice, block });
      this.announced = true;
    }
    if (!hasDelta) return;
    const tokens = this.scored ? this.waiting.splice(0, dueTokens) : undefined;
    events.push({ type: "delta", choice, kind: block.kind, text, tokens });
    this.unsent = "";
  }
}

// Binds llguidance's matcher, which gives a grammar's token masks.

import { cString, native, required, takeComplaint } from "./library.ts";
import { NativeError } from "./native-error.ts";
import type { Handle } from "./symbols.ts";
import type { Tokenizer } from "./tokenizer.ts";

/** llguidance's own words on why it cannot compile or follow a grammar. */
export class GrammarError extends NativeError {}

const forcedTokens = new Int32Array(256);
const longestWait = 1e9;
/** No grammar may keep a thread of the pools for longer than this at a time. Even a huge one takes a few seconds. */
export const mostGrammarSeconds = 30;

/**
 * A place in a grammar. Compiling and masking run on a bounded pool of threads: only `wait` and `free` may be
 * called until `wait` has returned true.
 */
export class Matcher {
  /** Starts to compile and to take the first mask. A `checkOnly` matcher knows only markers and single bytes. */
  static compile(tokenizer: Tokenizer, lark: string, checkOnly = false): Matcher {
    if (lark.includes("\0")) throw new GrammarError("a grammar cannot hold a NUL character; write \\x00");
    const handle = native().pl_matcher_compile(tokenizer.handle, cString(lark), checkOnly);
    return new Matcher(required(handle, "Cannot start a matcher"));
  }

  private constructor(private readonly handle: Handle) {}

  /** Whether the work in hand was done in time. Throws a GrammarError if it failed. */
  wait(milliseconds: number = longestWait): boolean {
    const state = native().pl_matcher_wait(this.handle, milliseconds);
    if (state < 0) throw new GrammarError(takeComplaint());
    return state === 1;
  }

  /** An independent matcher at the same place, with the same mask. */
  clone(): Matcher {
    return new Matcher(required(native().pl_matcher_clone(this.handle), "Cannot start a matcher"));
  }

  startMask(): void {
    native().pl_matcher_start_mask(this.handle);
  }

  /** The last mask, for the sampler, with `ends` allowed if the grammar may end here. */
  mask(ends: Int32Array): Handle {
    return native().pl_matcher_mask(this.handle, ends, ends.length);
  }

  /** A copy of the last mask: one bit for each of the vocabulary's `size` tokens. */
  maskBits(size: number): Uint32Array {
    const bits = new Uint32Array(Math.ceil(size / 32));
    native().pl_matcher_copy_mask(this.handle, bits);
    return bits;
  }

  /** A token that the grammar does not admit throws, and spoils the matcher. */
  consume(token: number): void {
    if (!native().pl_matcher_consume(this.handle, token)) throw new GrammarError(takeComplaint());
  }

  /** How many of the tokens the grammar would take, in turn. */
  admits(tokens: readonly number[]): number {
    return Math.max(0, native().pl_matcher_validate(this.handle, Int32Array.from(tokens), tokens.length));
  }

  /** The tokens that must come next. */
  forced(): number[] {
    const count = native().pl_matcher_forced(this.handle, forcedTokens, forcedTokens.length);
    return count > 0 ? [...forcedTokens.subarray(0, count)] : [];
  }

  /** The grammar may end here. */
  get accepting(): boolean {
    return native().pl_matcher_accepting(this.handle);
  }

  /** The grammar must end here. */
  get stopped(): boolean {
    return native().pl_matcher_stopped(this.handle);
  }

  free(): void {
    native().pl_matcher_free(this.handle);
  }
}

// Keeps compiled grammars by their source, since an agent sends the same one on every turn.

import { Matcher } from "../../../ffi/matcher.ts";
import type { Tokenizer } from "../../../ffi/tokenizer.ts";

/** A claim on a grammar that is compiled, or soon will be. */
export interface GrammarLease {
  /** At the grammar's start. Only for cloning. */
  readonly matcher: Matcher;
  release(): void;
}

const mostKept = 32;

/** Not an lru-cache, which cannot exempt from eviction a grammar that a sequence still uses. */
export class CompiledGrammars {
  /** In order of last use. */
  private readonly compiled = new Map<string, { matcher: Matcher; users: number }>();

  constructor(private readonly tokenizer: Tokenizer) {}

  lease(lark: string): GrammarLease {
    const grammar = this.compiled.get(lark) ?? { matcher: Matcher.compile(this.tokenizer, lark), users: 0 };
    grammar.users++;
    this.compiled.delete(lark);
    this.compiled.set(lark, grammar);
    for (const [source, { matcher, users }] of this.compiled) {
      if (this.compiled.size <= mostKept) break;
      if (users > 0) continue;
      this.compiled.delete(source);
      matcher.free();
    }
    return { matcher: grammar.matcher, release: () => void grammar.users-- };
  }
}

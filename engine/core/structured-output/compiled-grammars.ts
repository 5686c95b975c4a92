// Keeps compiled grammars by their source, since an agent sends the same one on every turn.

import { Matcher } from "../../../ffi/matcher.ts";
import type { Tokenizer } from "../../../ffi/tokenizer.ts";

/** A claim on a grammar. It is compiled only once it is needed, so that a long queue holds no compiled grammars. */
export interface GrammarLease {
  /** Starts to compile it, unless that has been done. */
  prepare(): void;
  /** At the grammar's start. Only for cloning. */
  readonly matcher: Matcher;
  release(): void;
}

interface Compiled {
  readonly matcher: Matcher;
  users: number;
}

const mostKept = 32;

/** Not an lru-cache, which cannot exempt from eviction a grammar that a sequence still uses. */
export class CompiledGrammars {
  /** In order of last use. */
  private readonly compiled = new Map<string, Compiled>();

  constructor(private readonly tokenizer: Tokenizer) {}

  lease(lark: string): GrammarLease {
    let grammar: Compiled | undefined;
    const prepare = (): Compiled => {
      grammar ??= this.use(lark);
      return grammar;
    };
    return {
      prepare,
      get matcher(): Matcher {
        return prepare().matcher;
      },
      release(): void {
        if (grammar !== undefined) grammar.users--;
      },
    };
  }

  private use(lark: string): Compiled {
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
    return grammar;
  }
}

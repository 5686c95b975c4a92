// What a client needs to know of a tokenizer in order to write prompts for it.

import type { Vocabulary } from "./vocabulary.ts";

/** Its special tokens are given by their spellings. */
export interface TokenizerInfo {
  readonly bos?: string;
  readonly eos?: string;
  readonly pad?: string;
  readonly addsBos: boolean;
  readonly chatTemplate?: string;
}

export function tokenizerInfo(vocabulary: Vocabulary, chatTemplate: string | undefined): TokenizerInfo {
  const [bos, eos, pad] = [vocabulary.bos, vocabulary.eos, vocabulary.pad].map((token) =>
    token === undefined ? undefined : new TextDecoder().decode(vocabulary.bytes(token)),
  );
  return { bos, eos, pad, addsBos: vocabulary.addsBos, chatTemplate };
}

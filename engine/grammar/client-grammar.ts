// Checks a client's own grammar, in GBNF or Lark, and embeds it in ours.

import { ConstraintError, complaintOf } from "./constraint-error.ts";
import { gbnfToLark, isGbnf } from "./gbnf.ts";
import type { CheckGrammar } from "./lark.ts";
import { LIMITS } from "./limits.ts";

/**
 * Comments, strings and regular expressions: where punctuation means nothing to Lark. One that is not closed captures
 * all the rest, which would otherwise be searched again from each later quote.
 */
const QUOTED = /(?:#|\/\/)[^\n]*|"(?:\\.|[^"\\])*"|\/(?:\\.|[^/\\])+\/|(["/][\s\S]*)/g;

/** What would reach past the answer's text: to marker tokens, to the other grammars, or into the sampler. */
const FORBIDDEN: readonly (readonly [RegExp, string])[] = [
  [/</, "special tokens such as <|name|> or <[1]>"],
  [/@/, "references to other grammars"],
  [/~(?!\s*\d)/, "negation with ~"],
  [/%llguidance/, "%llguidance options"],
  [/\b(?:stop|max_tokens|temperature)\s*=/, "the rule options stop, max_tokens and temperature"],
];

/** A client's grammar, in GBNF or Lark, as a piece of ours. */
export function clientGrammar(source: string, checkGrammar: CheckGrammar): string {
  if (source.length > LIMITS.sourceSize) {
    throw new ConstraintError(`the grammar has ${source.length} characters, and the limit is ${LIMITS.sourceSize}`);
  }
  const text = source.toWellFormed().replace(/^\ufeff/, "");
  const lark = isGbnf(text) ? gbnfToLark(text) : checkedLark(text.replace(/^\s*%llguidance\s*\{\s*\}/, ""));
  // A grammar that is whole by itself cannot close the braces around it.
  const complaint = checkGrammar(lark);
  if (complaint !== undefined) throw new ConstraintError(`the grammar does not compile: ${complaintOf(complaint)}`);
  return `%lark {\n${lark}\n}`;
}

function checkedLark(source: string): string {
  const syntax = source.replace(QUOTED, " $1");
  const [, feature] = FORBIDDEN.find(([sign]) => sign.test(syntax)) ?? [];
  if (feature) throw new ConstraintError(`the grammar may not use ${feature}`);
  // llguidance would take a leading brace for its own JSON form of a grammar.
  return `// From the client.\n${source}`;
}

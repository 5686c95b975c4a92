// Makes prompts of a given length for a server whose tokenizer is unknown.

import { type Integers, seededIntegers } from "./random.ts";

/** Each is one token after a space, in the usual vocabularies. */
export const WORDS =
  `time year people way day man thing woman life child world school state family student group country
  problem hand part place case week company system program question work government number night point home water room
  mother area money story fact month lot right study book eye job word business issue side kind head house service friend
  father power hour game line end member law car city name team minute idea body back parent face level office door
  health person art war history party result change morning reason research girl moment air teacher force food river
  good new first last long great little own other old big high small large next early young few public bad same able
  make know take see come think look want give use find tell ask seem feel try leave call keep let begin help talk turn
  start show hear play run move like live believe hold bring happen write sit stand lose pay meet set learn lead watch
  follow stop create speak read allow add spend grow open walk win offer remember love consider appear buy wait serve
  send expect build stay fall cut reach remain raise pass sell report decide pull the of and to in for with on at from
  by about into over after under between through before without again never often always today here very`.split(/\s+/);

export interface Lengths {
  readonly input: number;
  readonly output: number;
  /** Words that all prompts start with, on top of `input`. */
  readonly prefix: number;
  /** Each length is drawn from within this share of its own, up or down. */
  readonly range: number;
}

export interface Prompt {
  /** Made when it is sent, so that a long run does not hold them all. */
  text(): string;
  readonly outputTokens: number;
}

/** Enough for over a billion labels. */
const LABEL_WORDS = 4;

/** A text starts with a number in words, lowest digit first, so that a cache finds next to nothing of another's. */
function words(count: number, label: number, seed: number): string[] {
  const between = seededIntegers(seed);
  return Array.from({ length: count }, (_, at) => {
    const drawn = between(0, WORDS.length - 1);
    return WORDS[at < LABEL_WORDS ? Math.floor(label / WORDS.length ** at) % WORDS.length : drawn] ?? "";
  });
}

/** `between` decides all but the first words of the prefix and of each prompt, which `firstLabel` does. */
export function makePrompts(count: number, lengths: Lengths, between: Integers, firstLabel: number): Prompt[] {
  const { input, output, range } = lengths;
  const near = (length: number): number =>
    between(Math.max(1, Math.floor(length * (1 - range))), Math.ceil(length * (1 + range)));
  const prefix = words(lengths.prefix, firstLabel, between(0, 2 ** 31));
  return Array.from({ length: count }, (_, index) => {
    const [length, seed] = [near(input), between(0, 2 ** 31) + index];
    return {
      text: () => [...prefix, ...words(length, firstLabel + 1 + index, seed)].join(" "),
      outputTokens: near(output),
    };
  });
}

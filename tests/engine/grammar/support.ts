// Compiles a format or a schema for the grammar tests.

import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { admits, babble, makeModel, makeVocabulary, spelled, tokensOf } from "../chat/support.ts";

export const vocabulary = await makeVocabulary(["<|im_end|>"], ["<think>"]);
const { format } = makeModel(vocabulary, undefined);

export const grammarOf = (constraint) => format.rawGrammar(constraint).grammar;
export const droppedFrom = (constraint) => format.rawGrammar(constraint).dropped.map(({ pointer }) => pointer);
export const json = (schema, strict = true, whitespace = undefined) => ({ kind: "json", schema, strict, whitespace });
export const allows = (constraint, text) => admits(vocabulary, grammarOf(constraint), tokensOf(vocabulary, text));

/** What a model that picks tokens at random finishes with, over some seeds. */
export function samples(constraint, count, firstSeed = 1) {
  const walks = Array.from({ length: count }, (_, index) =>
    babble(vocabulary, grammarOf(constraint), firstSeed + index),
  );
  return walks.filter(({ isWhole }) => isWhole).map(({ tokens }) => spelled(vocabulary, tokens));
}

/** An independent judge. */
export function validatorOf(schema) {
  const ajv = new Ajv({ strict: false, multipleOfPrecision: 6, validateSchema: false, logger: false });
  addFormats(ajv);
  return ajv.compile(schema);
}

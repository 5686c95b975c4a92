// The list of families, and the detection of a model's family from its template or from flags.

import { SetupError } from "../../../common/setup-error.ts";
import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import type { Family } from "../family.ts";
import { type ThoughtSyntax, tagsOf } from "../syntax.ts";
import { deepseekR1, deepseekV31 } from "./deepseek.ts";
import { deepseekV4, deepseekV32 } from "./deepseek-dsml.ts";
import { findThought } from "./find-thought.ts";
import { gemma4 } from "./gemma4.ts";
import { generic } from "./generic.ts";
import { glm45, glm47 } from "./glm.ts";
import { gptOss } from "./gpt-oss.ts";
import { hy3 } from "./hy3.ts";
import { apertus, apriel, command, granite3, hunyuan, nemotron2, phi4Mini, xlam } from "./json-lists.ts";
import { functionary, gigaChat, granite20b, internLm, minimaxM1 } from "./json-objects.ts";
import { kimiK2 } from "./kimi-k2.ts";
import { kimiK3 } from "./kimi-k3.ts";
import { llama3, llama4 } from "./llama3.ts";
import { miniCpm5 } from "./minicpm5.ts";
import { minimaxM2, minimaxM3 } from "./minimax.ts";
import { mistral, mistralNemo } from "./mistral.ts";
import { PARSER_FLAGS, type ParserNames, UNDESCRIBED } from "./parser-names.ts";
import { lfm2, pythonic } from "./pythonic.ts";
import { qwen3 } from "./qwen3.ts";
import { qwen3Coder } from "./qwen3-coder.ts";
import { seedOss } from "./seed-oss.ts";

/** The first family whose signs are in a template is its family, so the more particular come first. */
export const FAMILIES: readonly Family[] = [
  gptOss,
  gemma4,
  kimiK2,
  kimiK3,
  deepseekV32,
  deepseekV4,
  deepseekR1,
  deepseekV31,
  mistral,
  mistralNemo,
  minimaxM1,
  minimaxM2,
  minimaxM3,
  seedOss,
  hy3,
  hunyuan,
  apertus,
  apriel,
  command,
  granite3,
  granite20b,
  nemotron2,
  internLm,
  gigaChat,
  miniCpm5,
  lfm2,
  pythonic,
  phi4Mini,
  xlam,
  glm45,
  glm47,
  qwen3Coder,
  qwen3,
  functionary,
  llama3,
  llama4,
  generic,
];

export const FAMILY_TAGS: ReadonlySet<string> = new Set(FAMILIES.flatMap(tagsOf));

/** The family of a template, with a thought only if the model has one. vLLM's parser names overrule the template. */
export function findFamily(template: string, vocabulary: Vocabulary, names: ParserNames): Family {
  // A sign may stand in a Jinja string, with its quotes escaped.
  const source = template.replaceAll('\\"', '"');
  const fits = (family: Family): boolean => family.signs.every((sign) => source.includes(sign));

  function named(kind: keyof ParserNames, namesOf: (family: Family) => readonly string[]): Family | undefined {
    const name = names[kind];
    if (!name || UNDESCRIBED[kind].includes(name)) return undefined;
    const candidates = FAMILIES.filter((family) => namesOf(family).includes(name));
    const found = candidates.find(fits) ?? candidates[0];
    if (found) return found;
    const known = [...new Set(FAMILIES.flatMap(namesOf))].sort().join(", ");
    const flag = PARSER_FLAGS[kind];
    throw new SetupError(`${flag} "${name}" is not known. Leave the flag out to go by the template, or use: ${known}.`);
  }

  const family = named("toolCallParser", (entry) => entry.toolCallParsers) ?? FAMILIES.find(fits) ?? generic;
  const thinker = named("reasoningParser", (entry) => entry.reasoningParsers ?? []);
  if (thinker) {
    if (thinker.channels) return thinker;
    // One name covers families that pad the same tags differently.
    if (family.channels || family.thought?.close === thinker.thought?.close) return family;
    return { ...family, thought: thinker.thought, frame: thinker.frame ?? family.frame };
  }
  const isPresent = ({ optional, close }: ThoughtSyntax): boolean =>
    !optional || template.includes(close) || vocabulary.marker(close) !== undefined;
  const thought = [family.thought, generic.thought].find((candidate) => candidate && isPresent(candidate));
  return { ...family, thought, ...(thought ? {} : findThought(template)) };
}

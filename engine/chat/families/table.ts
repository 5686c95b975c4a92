// The list of families, and the detection of a model's family from its template or from flags.

import { SetupError } from "../../../common/setup-error.ts";
import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import type { Family } from "../family.ts";
import { tagsOf } from "../syntax.ts";
import { deepseekR1, deepseekV31 } from "./deepseek.ts";
import { gemma4 } from "./gemma4.ts";
import { generic } from "./generic.ts";
import { glm45, glm47 } from "./glm.ts";
import { gptOss } from "./gpt-oss.ts";
import { kimiK2 } from "./kimi-k2.ts";
import { llama3 } from "./llama3.ts";
import { mistral, mistralNemo } from "./mistral.ts";
import { qwen3 } from "./qwen3.ts";
import { qwen3Coder } from "./qwen3-coder.ts";

/** The first family whose signs are in a template is its family, so the more particular come first. */
export const FAMILIES: readonly Family[] = [
  gptOss,
  gemma4,
  kimiK2,
  deepseekR1,
  deepseekV31,
  mistral,
  mistralNemo,
  glm45,
  glm47,
  qwen3Coder,
  qwen3,
  llama3,
  generic,
];

export const FAMILY_TAGS: ReadonlySet<string> = new Set(FAMILIES.flatMap(tagsOf));

export interface ParserNames {
  readonly toolCallParser?: string;
  readonly reasoningParser?: string;
}

/** The family of a template, with a thought only if the model has one. vLLM's parser names overrule the template. */
export function findFamily(template: string, vocabulary: Vocabulary, names: ParserNames): Family {
  const fits = (family: Family): boolean => family.signs.every((sign) => template.includes(sign));

  function named(flag: string, name: string, namesOf: (family: Family) => readonly string[]): Family {
    const candidates = FAMILIES.filter((family) => namesOf(family).includes(name));
    const found = candidates.find(fits) ?? candidates[0];
    if (found) return found;
    const known = [...new Set(FAMILIES.flatMap(namesOf))].sort().join(", ");
    throw new SetupError(`${flag} "${name}" is not known. Leave the flag out to go by the template, or use: ${known}.`);
  }

  const family = names.toolCallParser
    ? named("--tool-call-parser", names.toolCallParser, (entry) => entry.toolCallParsers)
    : (FAMILIES.find(fits) ?? generic);
  if (names.reasoningParser) {
    const thinker = named("--reasoning-parser", names.reasoningParser, (entry) => entry.reasoningParsers ?? []);
    if (thinker.channels) return thinker;
    // One name covers families that pad the same tags differently.
    if (family.channels || family.thought?.close === thinker.thought?.close) return family;
    return { ...family, thought: thinker.thought };
  }
  const thought = [family.thought, generic.thought].find(
    (candidate) =>
      candidate && (template.includes(candidate.close) || vocabulary.marker(candidate.close) !== undefined),
  );
  return { ...family, thought };
}

// Writes a query and a document into the prompt that a decoder reranker expects.

import { mergeExact } from "../../../common/exact-json.ts";
import type { JsonObject } from "../../../common/json.ts";
import { QWEN3_RERANKER } from "../../../models/metadata/pooling.ts";
import { fromJsonObject } from "../../chat/jinja/from-json.ts";
import { compileTemplate } from "../../chat/jinja/template.ts";
import { toSpans } from "../../chat/jinja/text.ts";
import { Refusal } from "../../refusal.ts";
import type { Span } from "../../tokenizer/vocabulary.ts";
import type { TextPair } from "./request.ts";

/** Writes a pair as the one text that a decoder scores. Only the prompt's own words are trusted. */
export type PairPrompt = (pair: TextPair, variables: JsonObject) => Span[];

export const JOINED = "{query}{document}";

export function placeholderPrompt(prompt: string): PairPrompt {
  const parts = prompt.split(/\{(query|document|instruction)\}/);
  return (pair, { instruction = QWEN3_RERANKER.instruction }) => {
    const values: Record<string, unknown> = { ...pair, instruction };
    return parts.map((part, index) => {
      const trusted = index % 2 === 0;
      return { text: trusted ? part : String(values[part]), trusted };
    });
  };
}

/** As in vLLM, a score template sees two messages, whose roles are `query` and `document`. */
export function jinjaPrompt(source: string): PairPrompt {
  const template = compileTemplate(source.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n"));
  return ({ query, document }, variables) => {
    const messages = [
      { role: "query", content: query },
      { role: "document", content: document },
    ];
    try {
      return toSpans(template(fromJsonObject(mergeExact(variables, { messages }))));
    } catch (error) {
      throw new Refusal(`The score template rejects this request: ${(error as Error).message}`, ["templateArguments"]);
    }
  };
}

const [OPENING = "", QUERY_LABEL = "", BETWEEN = "", CLOSING = ""] = QWEN3_RERANKER.prompt.split(/\{\w+\}/);
const DOCUMENT_LABEL = BETWEEN.trimStart();

/**
 * vLLM's recipe for Qwen3-Reranker has the client write the model's prompt into the two texts, markers and all.
 * A client's markers stay text here, so such a pair is taken apart, to be put into our own copy of that prompt.
 */
export function unwrapQwen3({ query, document }: TextPair): { pair: TextPair; instruction: string } | undefined {
  const label = query.indexOf(QUERY_LABEL);
  const wrapped = query.startsWith(OPENING) && document.startsWith(DOCUMENT_LABEL) && document.endsWith(CLOSING);
  if (!wrapped || label < 0) return undefined;
  return {
    instruction: query.slice(OPENING.length, label),
    pair: {
      query: query.slice(label + QUERY_LABEL.length).replace(/\n$/, ""),
      document: document.slice(DOCUMENT_LABEL.length, -CLOSING.length),
    },
  };
}

// The entry of this folder: turns a chat request into a prompt, a grammar and the setup of a parser.

import { stringifyExact } from "../../common/exact-json.ts";
import type { JsonObject } from "../../common/json.ts";
import { boundedMemo } from "../bounded-memo.ts";
import type { Format } from "../grammar/format.ts";
import type { CheckGrammar } from "../grammar/lark.ts";
import type { DataMarkers } from "../grammar/rules/free-text.ts";
import type { ThinkingBudget } from "../protocol/job.ts";
import { Refusal } from "../refusal.ts";
import type { Vocabulary } from "../tokenizer/vocabulary.ts";
import { checkTools } from "./constraints/check-tools.ts";
import {
  buildAnswerGrammar,
  buildConstraints,
  type Constraints,
  type GrammarContext,
  type GrammarRequest,
} from "./constraints/constraints.ts";
import { thinkingBudget } from "./constraints/thinking-budget.ts";
import type { ParserNames } from "./families/parser-names.ts";
import { FAMILY_TAGS, findFamily } from "./families/table.ts";
import type { Family } from "./family.ts";
import type { ParserSetup } from "./parser/setup.ts";
import { TurnParser } from "./parser/turn-parser.ts";
import type { Parser } from "./piece.ts";
import type { ImageSyntax, PromptSpan } from "./renderer/image-marks.ts";
import { type RenderedPrompt, Renderer } from "./renderer/renderer.ts";
import type { ChatRequest, DroppedKeyword } from "./request.ts";
import { splitTag } from "./split-tag.ts";
import { type Syntax, stringsOf } from "./syntax.ts";

export type { ParserSetup };

export interface ChatOptions extends ParserNames {
  /** Jinja source. A model without one refuses chat requests. */
  readonly template: string | undefined;
  readonly vocabulary: Vocabulary;
  readonly defaultTemplateArguments: JsonObject;
  /** `parameter` holds every call to its schema, whether or not its tool is strict. */
  readonly toolStrictLevel: "auto" | "function" | "parameter";
  readonly checkGrammar: CheckGrammar;
}

/** Plain data, so that it can cross between threads. */
export interface PreparedChat {
  readonly prompt: readonly PromptSpan[];
  readonly grammar?: string;
  readonly thinking?: ThinkingBudget;
  readonly endTokens: readonly number[];
  readonly parser: ParserSetup;
  readonly dropped: readonly DroppedKeyword[];
}

/** One model's chat template and family. The methods throw a Refusal for any mistake of the client's. */
export interface ChatFormat {
  readonly family: string;
  /** These two need `images` if the request has any. */
  render(request: ChatRequest, images?: ImageSyntax): readonly PromptSpan[];
  prepare(request: ChatRequest, images?: ImageSyntax): PreparedChat;
  /** The grammar of an answer alone, for a raw prompt. */
  rawGrammar(format: Format): Pick<Constraints, "grammar" | "dropped">;
  /** How to bound a thought that follows a raw prompt, if the model has thoughts. */
  rawThinking(tokens: number): ThinkingBudget | undefined;
}

/** The grammar cache's size, in characters of keys and grammars. Agents send the same tools on every turn. */
const CACHE_SIZE = 16_000_000;

/** What image processors write. No template spells most of these, and some vocabularies do not call them special. */
const IMAGE_TAG =
  /^(<(image|image_soft_token|(start|end)_of_image|fake_token_around_image|global-img|row_\d+_col_\d+|\|image|image\|)>|\[IMG(_BREAK|_END)?\])$/;

/**
 * Whether an added token has a structural meaning. Whitespace and words such as Gemma's `<table>` have none, and
 * must tokenise in a message as they do in Transformers.
 */
export function isMarkerSpelling(spelling: string, template = ""): boolean {
  if (FAMILY_TAGS.has(spelling) || IMAGE_TAG.test(spelling) || /^<[|｜].+[|｜]>$/.test(spelling)) return true;
  return /^[<[◁].+[>\]▷]$/.test(spelling) && template.includes(spelling);
}

export function createChatFormat(options: ChatOptions): ChatFormat {
  const { vocabulary } = options;
  const template = options.template?.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  const family = findFamily(template ?? "", vocabulary, options);
  const renderer = template && new Renderer(template, family, vocabulary, options.defaultTemplateArguments);
  const endTokens = endTokensOf(family, vocabulary);
  const cached = boundedMemo<Constraints>(CACHE_SIZE, (key, { grammar, dropped }) =>
    dropped.reduce((size, { pointer }) => size + pointer.length, key.length + grammar.length),
  );
  let dataMarkers: DataMarkers | undefined;
  const context: GrammarContext = {
    vocabulary,
    checkGrammar: options.checkGrammar,
    enforcesAll: options.toolStrictLevel === "parameter",
    get dataMarkers() {
      dataMarkers ??= dataMarkersOf(family, vocabulary, endTokens);
      return dataMarkers;
    },
  };

  function prompt(request: ChatRequest, images?: ImageSyntax): RenderedPrompt {
    checkTools(request);
    if (renderer) return renderer.prompt(request, images);
    const advice = "Use /v1/completions, or start the server with --chat-template.";
    throw new Refusal(`This model has no chat template. ${advice}`, ["messages"]);
  }

  function prepare(request: ChatRequest, images?: ImageSyntax): PreparedChat {
    const { tools, toolChoice, format, thinkingBudget: budget } = request;
    const { spans, start: afterPrompt } = prompt(request, images);
    // A model may open a thought though the prompt has closed one. Unless a grammar forbids it, that is reasoning.
    const start = afterPrompt === "answering" && !format && toolChoice.mode !== "required" ? "fresh" : afterPrompt;
    const syntax = syntaxOf(family, toolChoice.parallel);
    const wanted: GrammarRequest = { start, tools, toolChoice, format, hasBudget: budget !== undefined };
    const constraints =
      tools.length > 0 || format
        ? cached(stringifyExact(wanted), () => buildConstraints(context, syntax, wanted))
        : undefined;
    const { tools: callable = [], constrainsThoughtCalls = false, dropped = [] } = constraints ?? {};
    const mustCall = toolChoice.mode === "required";
    const formatted = format !== undefined && !mustCall;
    const parser: ParserSetup = { syntax, start, tools: callable, constrainsThoughtCalls, formatted, mustCall };
    const thinking = budget === undefined ? undefined : thinkingBudget(budget, parser, vocabulary);
    return { prompt: spans, grammar: constraints?.grammar, thinking, endTokens, parser, dropped };
  }

  return {
    family: family.name,
    render: (request, images) => prompt(request, images).spans,
    prepare,
    rawGrammar(format) {
      checkTools({ tools: [], toolChoice: { mode: "none", parallel: false }, format });
      return cached(stringifyExact(format), () => buildAnswerGrammar(context, format));
    },
    rawThinking: (tokens) =>
      thinkingBudget(tokens, { syntax: syntaxOf(family, true), start: "fresh", tools: [] }, vocabulary),
  };
}

export function createParser(setup: ParserSetup, vocabulary: Vocabulary): Parser {
  return new TurnParser(setup, vocabulary);
}

function syntaxOf({ lead, thought, frame, calls, channels, markers }: Family, parallel: boolean): Syntax {
  return { lead, thought, frame, channels, markers, calls: { ...calls, single: !parallel } };
}

function endTokensOf({ ends = [], neverEnds = [] }: Family, vocabulary: Vocabulary): number[] {
  const markers = (tags: readonly string[]): number[] => tags.flatMap((tag) => vocabulary.marker(tag) ?? []);
  return [...new Set([...vocabulary.ends, ...markers(ends)]).difference(new Set(markers(neverEnds)))];
}

/** The markers that a model may write as data: its own syntax, and those that show in plain text. */
function dataMarkersOf(family: Family, vocabulary: Vocabulary, endTokens: readonly number[]): DataMarkers {
  const tags = stringsOf(syntaxOf(family, true)).flatMap((tag) => splitTag(tag, vocabulary));
  const own = new Set(tags.flatMap((tag) => vocabulary.marker(tag) ?? []));
  const others: number[] = [];
  for (let token = 0; token < vocabulary.size; token++) {
    if (vocabulary.isMarker(token) && !vocabulary.isControl(token) && !own.has(token)) others.push(token);
  }
  const goesOn = (token: number): boolean => !endTokens.includes(token);
  return { tags: [...own].filter(goesOn), others: others.filter(goesOn) };
}

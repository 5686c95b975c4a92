import { Template } from "@huggingface/jinja";
import type { ThinkingBudget } from "../runner/job.ts";
import type { Span, Vocabulary } from "../text/vocabulary.ts";
import type { Parser } from "./piece.ts";
import type { ChatRequest, JsonObject } from "./request.ts";

export interface ChatOptions {
  /** Jinja source. A model without one refuses chat requests. */
  readonly template: string | undefined;
  readonly vocabulary: Vocabulary;
  /** vLLM's parser names, which override detection. */
  readonly reasoningParser?: string;
  readonly toolCallParser?: string;
  readonly defaultTemplateArguments: JsonObject;
  /** `parameter` holds every call to its schema, whether or not its tool is strict. */
  readonly toolStrictLevel: "auto" | "function" | "parameter";
  /** Gives llguidance's complaint about a Lark grammar, if it has one. */
  readonly checkGrammar: (lark: string) => string | undefined;
}

export interface ParserSetup {
  readonly family: string;
}

/** Plain data, so that it can cross between threads. */
export interface PreparedChat {
  readonly prompt: readonly Span[];
  readonly grammar?: string;
  readonly thinking?: ThinkingBudget;
  readonly endTokens: readonly number[];
  readonly parser: ParserSetup;
}

/** How one model converses. Both methods throw a Refusal for any mistake of the client's. */
export interface ChatFormat {
  readonly family: string;
  render(request: ChatRequest): readonly Span[];
  prepare(request: ChatRequest): PreparedChat;
}

export function isMarkerSpelling(spelling: string, template: string | undefined): boolean {
  return /^[<[].+[>\]]$/.test(spelling) && (template?.includes(spelling) ?? false);
}

export function createChatFormat({ template, vocabulary }: ChatOptions): ChatFormat {
  const parsed = new Template(template ?? "");
  const render = (request: ChatRequest): Span[] => {
    const messages = request.messages.map(({ role, text }) => ({ role, content: text }));
    return [{ text: parsed.render({ messages, add_generation_prompt: true }), trusted: true }];
  };
  return {
    family: "generic",
    render,
    prepare: (request) => ({ prompt: render(request), endTokens: vocabulary.ends, parser: { family: "generic" } }),
  };
}

export function createParser(_setup: ParserSetup, vocabulary: Vocabulary): Parser {
  let position = 0;
  return {
    push: (token) => [{ kind: "text", bytes: vocabulary.bytes(token), position: position++ }],
    end: () => [],
    reasoningTokens: 0,
  };
}

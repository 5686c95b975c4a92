// What the parser is told about a request: the syntax, the tools, and where the prompt leaves the model.

import type { Shape } from "../../grammar/shape.ts";
import type { Syntax } from "../syntax.ts";

/**
 * Where the prompt leaves the model: free to open a thought, inside one, past it, or in the middle of the answer
 * that the client began.
 */
export type Start = "fresh" | "thinking" | "answering" | "continuing";

/** How to read a raw value: as a string, as JSON if it is JSON, or as JSON if that fits a shape. */
export type ValueTyping = "string" | "json" | Shape;

export interface CallableTool {
  readonly name: string;
  /** The schema, if it is enforced. No grammar has shaped a call in a fence, so the parser checks that one. */
  readonly shape?: Shape;
  /** For arguments as elements only: the schema, which gives each value its type. */
  readonly elements?: Shape;
  /** For tagged arguments only. */
  readonly typings?: ReadonlyMap<string, ValueTyping>;
  readonly otherKeys?: ValueTyping;
  /** The keys whose values the grammar lets be any text with no closer. Absent if that is every key. */
  readonly mayBeUnclosed?: ReadonlySet<string>;
}

/** All that a parser needs to know about a request. Plain data. */
export interface ParserSetup {
  readonly syntax: Syntax;
  readonly start: Start;
  /** With none, call markup is text. */
  readonly tools: readonly CallableTool[];
  /** Whether a grammar shapes the calls inside a thought. The thought's closing tag in their strings is then data. */
  readonly constrainsThoughtCalls: boolean;
  /** Whether a grammar shapes the answer. Markup inside such an answer is data. */
  readonly formatted: boolean;
  readonly mustCall: boolean;
}

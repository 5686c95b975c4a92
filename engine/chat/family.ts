// What describes a model family: its syntax for reasoning and tool calls, and how it is detected.

import type { Syntax } from "./syntax.ts";

/** The models that share a syntax, and what their templates need. */
export interface Family extends Syntax {
  readonly name: string;
  /** A template belongs to the family if it holds all of these. */
  readonly signs: readonly string[];
  /** The names that vLLM gives to `--tool-call-parser` and `--reasoning-parser` for this syntax. */
  readonly toolCallParsers: readonly string[];
  readonly reasoningParsers?: readonly string[];
  /** Markers that end a turn, and markers that do not, whatever the model file says. */
  readonly ends?: readonly string[];
  readonly neverEnds?: readonly string[];
  /** The id that a past call must have. `index` counts the conversation's calls from 0. */
  readonly callId?: (id: string, name: string, index: number) => string;
  /** The values of `reasoning_effort` that the models were trained on, where the template takes any. */
  readonly efforts?: readonly string[];
  /** The template's own name for `enable_thinking`. */
  readonly thinkingSwitch?: string;
  /** What the switch takes for off and on, if not booleans. */
  readonly thinkingValues?: readonly [string, string];
  /** Whether its templates write past calls otherwise than the model must. The server then writes them. */
  readonly miswritesCalls?: boolean;
  /** Whether results keep the role `tool` where the server writes the calls. */
  readonly hasToolRole?: boolean;
  /** Matches the template's `raise_exception` messages that are ignored, because it renders those cases correctly. */
  readonly waived?: RegExp;
}

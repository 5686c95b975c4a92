// A chat request in no dialect's spelling. Every dialect translates into this.

import type { JsonObject } from "../../common/json.ts";
import type { Format } from "../grammar/format.ts";

export interface Call {
  readonly id: string;
  readonly name: string;
  /** As the client sent it: usually the text of a JSON object, but it may be cut or broken. */
  readonly arguments: string;
}

export type Message =
  | { readonly role: "system" | "developer" | "user"; readonly text: string; readonly name?: string }
  | { readonly role: "assistant"; readonly text: string; readonly reasoning?: string; readonly calls: readonly Call[] }
  | { readonly role: "tool"; readonly text: string; readonly callId: string; readonly name?: string };

export interface Tool {
  readonly name: string;
  readonly description?: string;
  readonly parameters?: JsonObject;
  readonly strict?: boolean;
}

/** A keyword of a loose schema that the grammar does not enforce. */
export interface DroppedKeyword {
  /** The tool whose parameters have it. Absent for the output format. */
  readonly tool?: string;
  /** A JSON Pointer into the schema. `#` alone is all of it. */
  readonly pointer: string;
}

export interface ToolChoice {
  readonly mode: "none" | "auto" | "required";
  /** The tools that may be called, when that is not all of them. */
  readonly only?: readonly string[];
  readonly parallel: boolean;
}

/** A conversation and the form of its next turn, in no dialect's spelling. */
export interface ChatRequest {
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
  readonly toolChoice: ToolChoice;
  readonly format?: Format;
  readonly templateArguments: JsonObject;
  readonly reasoningEffort?: string;
  readonly thinkingBudget?: number;
  /** `open` starts an assistant turn, `continue` carries on the last message, `closed` adds nothing. */
  readonly ending: "open" | "continue" | "closed";
}

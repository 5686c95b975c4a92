// A chat request in no dialect's spelling. Every dialect translates into this.

import type { JsonObject } from "../../common/json.ts";
import type { Format } from "../grammar/format.ts";

export interface Call {
  readonly id: string;
  readonly name: string;
  /** As the client sent it: usually the text of a JSON object, but it may be cut or broken. */
  readonly arguments: string;
}

/** An image in a message: a `data:`, `file:` or web address as it was sent, or once that is read, its file. */
export interface ImagePart {
  readonly source: string | Uint8Array;
  /** Where it is in the request's body, in the dialect's spelling. */
  readonly path: readonly (string | number)[];
}

export interface Content {
  /** All of its text, and nothing for its images. */
  readonly text: string;
  /** Its texts and images in order. Set only if it has an image. */
  readonly parts?: readonly (string | ImagePart)[];
}

export type Message =
  | (Content & { readonly role: "system" | "developer" | "user"; readonly name?: string })
  /** A role of the client's own, such as `ipython`. Only the template sees it; all else takes it for the user's. */
  | (Content & { readonly role: "user"; readonly customRole: string; readonly name?: string })
  | { readonly role: "assistant"; readonly text: string; readonly reasoning?: string; readonly calls: readonly Call[] }
  | (Content & { readonly role: "tool"; readonly callId: string; readonly name?: string });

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

/** How a prompt that has more than this many tokens is cut. */
export interface Truncation {
  readonly tokens: number;
  /** The side that is lost. Unset, it is the left, but a start token that was added to a raw prompt stays. */
  readonly side?: "left" | "right";
}

/** A conversation and the form of its next turn, in no dialect's spelling. */
export interface ChatRequest {
  readonly messages: readonly Message[];
  readonly tools: readonly Tool[];
  readonly toolChoice: ToolChoice;
  readonly format?: Format;
  /** Passages for the model to answer from. */
  readonly documents?: readonly JsonObject[];
  readonly truncation?: Truncation;
  readonly templateArguments: JsonObject;
  /** Laid over the settings of the model's image processor. */
  readonly processorArguments?: JsonObject;
  readonly reasoningEffort?: string;
  readonly thinkingBudget?: number;
  /** `open` starts an assistant turn, `continue` carries on the last message, `closed` adds nothing. */
  readonly ending: "open" | "continue" | "closed";
}

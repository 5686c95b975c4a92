// Turns messages and tools into the values that Transformers passes to a chat template.

import { fromJson, fromJsonText } from "../jinja/from-json.ts";
import { type Text, trusted } from "../jinja/text.ts";
import type { Dict, Value } from "../jinja/value.ts";
import type { Call, Tool } from "../request.ts";
import type { Marked } from "./image-marks.ts";

/** A message on its way to the template. Its text may by now hold markup of ours. */
export interface TemplateMessage {
  readonly role: "system" | "developer" | "user" | "assistant" | "tool";
  readonly customRole?: string;
  readonly text: Text;
  /** Given to the template in place of the text. */
  readonly list?: readonly Marked[];
  readonly name?: string;
  readonly reasoning?: string;
  readonly calls?: readonly Call[];
  readonly callId?: string;
}

/** The forms in which a template wants a message. */
export interface Forms {
  /** Whether even plain text must be a list of parts. */
  readonly textParts: boolean;
  /** `text` for a template that pastes arguments in, `either` for one that also takes an object. */
  readonly arguments: "object" | "text" | "either";
  /** Whether a message that is only calls must have None for its content. */
  readonly nullContent: boolean;
  /** Whether reasoning is a block of the content, and not a field. */
  readonly thinkingBlocks: boolean;
}

const dict = (fields: Record<string, Value>): Dict =>
  new Map(Object.entries(fields).filter(([, value]) => value !== undefined));

export function toolValue({ name, description, parameters, strict }: Tool): Value {
  const definition = dict({ name, description, parameters: parameters && fromJson(parameters), strict });
  return dict({ type: "function", function: definition });
}

const partValue = (part: Marked): Value =>
  dict(typeof part === "number" ? { type: "image" } : { type: "text", text: part });

/** A turn as Transformers' templates expect it. An unset field is absent, since templates test for the key. */
export function turnValue(turn: TemplateMessage, forms: Forms): Value {
  const { role, customRole, text, name, reasoning, calls = [], callId } = turn;
  const isBlock = forms.thinkingBlocks && Boolean(reasoning);
  const field = isBlock ? undefined : reasoning || undefined;
  const blocks = (): Value => [dict({ type: "thinking", thinking: reasoning }), partValue(text)];
  const content = (turn.list ?? (forms.textParts ? [text] : undefined))?.map(partValue) ?? text;
  return dict({
    // Some templates build a marker from the role, which a request's own must never become.
    role: customRole ?? trusted(role),
    content: isBlock ? blocks() : text === "" && calls.length > 0 && forms.nullContent ? null : content,
    name,
    reasoning_content: field,
    reasoning: field,
    thinking: field,
    tool_calls: calls.length === 0 ? undefined : calls.map((call) => callValue(call, forms)),
    tool_call_id: callId,
  });
}

function callValue({ id, name, arguments: text }: Call, forms: Forms): Value {
  const parsed = parseArguments(text);
  // Cut or broken arguments come back in history, and the model should see what the tool was given.
  const broken = forms.arguments === "object" ? dict({ invalid_json: text }) : text;
  const value = forms.arguments === "text" ? text.trim() || "{}" : (parsed ?? broken);
  return dict({ id, type: "function", function: dict({ name, arguments: value }) });
}

export function parseArguments(text: string): Dict | undefined {
  try {
    const value = fromJsonText(text.trim() || "{}") ?? new Map();
    return value instanceof Map ? value : undefined;
  } catch {
    return undefined;
  }
}

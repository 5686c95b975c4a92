// Reads the value of `--chat-template`, and refuses what cannot be a chat template.

import { isObject } from "../../common/json.ts";
import { listedTemplate } from "../../models/checkpoint/defaults.ts";
import { parseJsonFields } from "../../models/files/json-fields.ts";
import { fileText } from "./readers.ts";

const TAG = /\{[{%]/;

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Takes the template out of `tokenizer_config.json` or `chat_template.json`, or of a string copied from one. */
function unwrap(text: string, what: string): string {
  const json = parsed(text);
  if (typeof json === "string") return json;
  const isJson = json === undefined ? /^\s*(\{\s*"\w+"|"chat_template")\s*:/.test(text) : typeof json === "object";
  if (!isJson) return text;
  const template = isObject(json) ? listedTemplate(parseJsonFields(text, what)) : undefined;
  if (template !== undefined) return template;
  const fault = json === undefined ? "is a broken piece of JSON" : "is JSON with no chat_template in it";
  throw new Error(`${what} ${fault}. Give the model's chat_template.jinja, or its whole tokenizer_config.json`);
}

function faultOf(template: string): string | undefined {
  if (template.trim() === "") return "is empty";
  if (/^\s*<(!doctype )?html\b/i.test(template)) return "is a web page, not the raw file";
  if (!TAG.test(template)) return "has no Jinja tags, so every prompt would be the same";
  if (!/\bmessages\b/.test(template))
    return "never reads the variable messages, so no prompt would have the chat in it";
  return undefined;
}

/** As in vLLM: the path of a template, or the template itself. */
export function chatTemplate(value: string): string {
  const [text, what] = TAG.test(value) ? [value, "as given"] : [fileText(value), value.trim()];
  const template = unwrap(text, what);
  const fault = faultOf(template);
  if (fault === undefined) return template;
  throw new Error(`${what} ${fault}. Give a Jinja chat template, such as a model's chat_template.jinja`);
}

// The settings form, and the request that it makes.

import { ask } from "./client.js";
import { byId, make, messageOf } from "./dom.js";

/** @import { Message } from "./transcript.js" */

const model = byId("model", HTMLSelectElement);
const system = byId("system", HTMLTextAreaElement);
const temperature = byId("temperature", HTMLInputElement);
const maxTokens = byId("max-tokens", HTMLInputElement);
const thinking = byId("thinking", HTMLSelectElement);
const toolChoice = byId("tool-choice", HTMLSelectElement);
const tools = byId("tools", HTMLTextAreaElement);
const schema = byId("schema", HTMLTextAreaElement);

/** @type {string[]} The models that read images. */
let seeing = [];

/** @returns {string | undefined} Undefined if the chosen model reads images. */
export function whyNoImages() {
  if (seeing.includes(model.value)) return undefined;
  if (model.value === "") return "An image can be attached once the server has listed its models.";
  return `${model.value} reads no images.${seeing.length > 0 ? ` Choose ${seeing.join(" or ")}.` : ""}`;
}

/** @param {Record<string, object>} properties */
const objectOf = (properties) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});

/**
 * @param {HTMLTextAreaElement} editor
 * @param {object} example
 */
function offerExample(editor, example) {
  const button = byId(`${editor.id}-example`, HTMLButtonElement);
  button.addEventListener("click", () => {
    editor.value = JSON.stringify(example, null, 2);
    editor.setSelectionRange(0, 0);
    editor.focus();
    editor.dispatchEvent(new Event("input", { bubbles: true }));
  });
  // An example must not replace what someone has typed.
  editor.addEventListener("input", () => {
    button.disabled = editor.value.trim() !== "";
  });
}

const weather = { name: "get_weather", description: "The weather in a city." };
offerExample(tools, [
  { type: "function", function: { ...weather, parameters: objectOf({ city: { type: "string" } }) } },
]);
offerExample(schema, objectOf({ answer: { type: "string" }, certain: { type: "boolean" } }));

/**
 * Undefined if the editor is blank.
 * @param {HTMLTextAreaElement} editor
 * @returns {unknown}
 */
function jsonIn(editor) {
  const text = editor.value.trim();
  try {
    return text === "" ? undefined : JSON.parse(text);
  } catch (error) {
    throw new Error(`${editor.labels[0]?.textContent} is not valid JSON: ${messageOf(error)}`);
  }
}

/**
 * @param {HTMLInputElement} field
 * @returns {number | undefined}
 */
function numberIn(field) {
  if (!field.validity.valid) throw new Error(`${field.labels?.[0]?.textContent.trim()}: ${field.validationMessage}`);
  return field.value === "" ? undefined : field.valueAsNumber;
}

/**
 * @param {unknown} json
 * @returns {json is Record<string, unknown>}
 */
const isObject = (json) => typeof json === "object" && json !== null;

/**
 * A schema as OpenAI wraps it, `{name, strict, schema}`. What was pasted may be that already, or a whole
 * `response_format`. Taken for a schema, either would allow anything, since it has none of the keywords.
 * @param {unknown} json
 * @returns {object}
 */
function wrapped(json) {
  const usual = { name: "answer", strict: true };
  if (!isObject(json)) return { ...usual, schema: json };
  const inner = json.response_format ?? json.json_schema;
  if (isObject(inner)) return wrapped(inner);
  const { type = "json_schema", ...wrapping } = json;
  const isWrapping = Object.keys(wrapping).every((key) => ["name", "description", "strict", "schema"].includes(key));
  return type === "json_schema" && "schema" in json && isWrapping
    ? { ...usual, ...wrapping }
    : { ...usual, schema: json };
}

/**
 * The chat request for `messages` under the settings. Throws if one of them cannot be read.
 * @param {readonly Message[]} messages
 * @returns {Record<string, unknown>}
 */
export function requestFor(messages) {
  const [toolList, answer] = [jsonIn(tools), jsonIn(schema)];
  return {
    model: model.value || undefined,
    messages: system.value.trim() === "" ? messages : [{ role: "system", content: system.value }, ...messages],
    tools: toolList,
    tool_choice: toolList === undefined ? undefined : toolChoice.value,
    response_format: answer === undefined ? undefined : { type: "json_schema", json_schema: wrapped(answer) },
    chat_template_kwargs: thinking.value === "" ? undefined : { enable_thinking: thinking.value === "true" },
    temperature: numberIn(temperature),
    max_tokens: numberIn(maxTokens),
    stream: true,
    stream_options: { include_usage: true },
  };
}

/**
 * Tells the form's listeners afterwards, since the chosen model may be gone, and the server may render otherwise.
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export async function listModels(signal) {
  /** @type {{ data: { id: string, input_modalities?: string[] }[] }} */
  const { data } = await (await ask("v1/models", undefined, signal)).json();
  const chosen = model.value;
  seeing = data.filter((card) => card.input_modalities?.includes("image")).map(({ id }) => id);
  model.replaceChildren(...data.map(({ id }) => make("option", { value: id, selected: id === chosen }, id)));
  model.dispatchEvent(new Event("input", { bubbles: true }));
}

// Writes a chat template for a checkpoint whose only tokenizer is tekken.json.
// Mistral keeps such a model's chat format in its library, mistral-common, by the tokenizer's version.

import type { JsonFields } from "../files/json-fields.ts";

const VERSIONS = [3, 7, 11, 13, 15];

/** Gives nothing for an unknown version. A template spells only its own markers, since those decide its family. */
export function tekkenTemplate(tekken: JsonFields): string | undefined {
  const version = VERSIONS.find((known) => tekken.section("config").string("version") === `v${known}`);
  if (version === undefined) return undefined;
  const thinks = tekken.sections("special_tokens").some((token) => token.string("token_str") === "[THINK]");
  // Neighbours of one role make one turn. The lines and their indents are taken out at the end.
  const source = `
    {{ bos_token }}
    {% set found = namespace(user=-1) %}
    {% for message in messages %}
      {% if message.role == "user" and (loop.first or loop.previtem.role != "user") %}
        ${version >= 13 ? "{% if found.user < 0 %}" : ""}
        {% set found.user = loop.index0 %}
        ${version >= 13 ? "{% endif %}" : ""}
      {% endif %}
    {% endfor %}
    {% for message in messages %}
      {% set opens = loop.first or loop.previtem.role != message.role %}
      {% set closes = loop.last or loop.nextitem.role != message.role %}
      {% if message.role == "system" %}
        ${version >= 7 ? `[SYSTEM_PROMPT]${CONTENT}[/SYSTEM_PROMPT]` : ""}
      {% elif message.role == "user" %}
        {% if loop.index0 == found.user %}${TOOLS}${settings(tekken)}{% endif %}
        {{ "[INST]" if opens else "\\n\\n" }}
        ${version >= 7 ? "" : SYSTEM_IN_USER}
        ${CONTENT}
        {% if closes %}[/INST]{% endif %}
      {% elif message.role == "assistant" %}
        {% if not opens and message.content %}{{ "\\n\\n" }}{% endif %}
        ${assistantText(version, thinks && version >= 13)}
        ${version >= 11 ? separateCalls(version) : LISTED_CALLS}
        {% if closes %}{{ eos_token }}{% endif %}
      {% elif message.role == "tool" %}
        [TOOL_RESULTS]${result(version)}[/TOOL_RESULTS]
      {% else %}
        {{ raise_exception("The role " + message.role + " is not one of this model's.") }}
      {% endif %}
    {% endfor %}`;
  return source.replace(/\n\s*/g, "");
}

/** A lone picture that ends a message goes before its text. */
const CONTENT = `
  {% if message.content is string %}{{ message.content }}{% else %}
    {% set pictures = message.content | rejectattr("type", "equalto", "text") | list %}
    {% set moved = pictures | length == 1 and message.content[-1].type != "text" %}
    {% if moved %}[IMG]{% endif %}
    {% for part in message.content %}
      {% if part.type == "text" %}{{ part.text }}{% elif not moved %}[IMG]{% endif %}
    {% endfor %}
  {% endif %}`;

const SYSTEM_IN_USER = `
  {% if loop.index0 == found.user %}
    {% for other in messages if other.role == "system" and other.content %}{{ other.content }}{{ "\\n\\n" }}{% endfor %}
  {% endif %}`;

const TOOLS = `
  {% if tools %}
    [AVAILABLE_TOOLS][
    {% for tool in tools %}
      {% set given = tool.function %}
      {% set about = given.description or "" %}
      {% set shown = {"name": given.name, "description": about, "parameters": given.parameters or {} } %}
      {{ {"type": "function", "function": shown} | tojson }}{% if not loop.last %}{{ ", " }}{% endif %}
    {% endfor %}
    ][/AVAILABLE_TOOLS]
  {% endif %}`;

/** From version 15, the file may say which reasoning efforts the model is told. */
function settings(tekken: JsonFields): string {
  const effort = tekken.section("model_settings_builder").section("reasoning_effort");
  const usual = effort.string("default");
  if (usual === undefined) return "";
  return `
    {% set effort = reasoning_effort or ${JSON.stringify(usual)} %}
    {% if effort not in ${JSON.stringify(effort.list("values") ?? [usual])} %}
      {{ raise_exception("This model has no reasoning effort " + effort + ".") }}
    {% endif %}
    [MODEL_SETTINGS]{{ {"reasoning_effort": effort} | tojson }}[/MODEL_SETTINGS]`;
}

function assistantText(version: number, thinks: boolean): string {
  const text = `{{ (message.content or "").rstrip(" ") }}`;
  if (version < 7) return `{% if not message.tool_calls %}${text}{% endif %}`;
  if (!thinks) return text;
  return `
    {% if message.reasoning %}[THINK]{{ message.reasoning }}[/THINK]{{ message.content or "" }}
    {% else %}${text}{% endif %}`;
}

const LISTED_CALLS = `
  {% for call in message.tool_calls or [] %}
    {{ "[TOOL_CALLS][" if loop.first else ", " }}
    {{ {"name": call.function.name, "arguments": call.function.arguments, "id": call.id} | tojson }}
    {% if loop.last %}]{% endif %}
  {% endfor %}`;

function separateCalls(version: number): string {
  return `
    {% for call in message.tool_calls or [] %}
      [TOOL_CALLS]{{ call.function.name }}${version === 11 ? "[CALL_ID]{{ call.id }}" : ""}
      [ARGS]{{ call.function.arguments | tojson }}
    {% endfor %}`;
}

function result(version: number): string {
  if (version >= 15) return CONTENT;
  // Adding to a list of parts fails, which tells the renderer that a result is only text.
  const text = `{{ message.content + "" }}`;
  if (version >= 13) return text;
  if (version >= 7) return `{{ message.tool_call_id }}[TOOL_CONTENT]${text}`;
  // Version 3 embeds a result that is JSON, and quotes any other. Jinja cannot try to parse, so its ends decide.
  return `
    {% set text = (message.content + "") | trim %}
    {% set is_json = text[:1] + text[-1:] in ["{}", "[]"] or (text | int | string) == text %}
    {{ '{"content": ' }}{{ text if is_json else message.content | tojson if text else "{}" }}
    {{ ', "call_id": ' }}{{ message.tool_call_id | tojson }}{{ "}" }}`;
}

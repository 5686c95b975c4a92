// Every family on the wire: a model with the family's marker tokens, and a template of our own that is detected as it.
// The publishers' own templates are not ours to commit. shared-cases.test.ts runs those where they are at hand.

import assert from "node:assert/strict";
import { FAMILIES } from "../../engine/chat/families/table.ts";
import { spell } from "../../engine/chat/syntax.ts";
import { CASES } from "../engine/chat/family-cases.ts";
import { tokenTags } from "../engine/chat/support.ts";
import { tool, user } from "../support/wire.ts";
import { wireCases } from "./run-cases.ts";

/** The families whose real vocabularies hold their tags as control tokens, which plain text hides. */
const CONTROL_TAGS = ["gpt-oss", "llama3", "mistral", "mistral-nemo"];

/** With `opens_thought`, the generation prompt ends inside a thought, as Qwen3.6's does. */
const templateOf = ({ signs, thought }) => `{# ${signs.join(" ")} ${thought?.close ?? ""} #}
{% for tool in tools or [] %}Tool: {{ tool | tojson }}
{% endfor %}
{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}
{% for call in message.tool_calls or [] %}Called {{ call.function.name }} {{ call.function.arguments | tojson }}
{% endfor %}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant
{% if opens_thought %}{{ ${JSON.stringify(thought ? spell(thought.open) + thought.padding[0] : "")} }}{% endif %}
{% endif %}`;

const tools = [
  tool("moor", { berth: { type: "string" }, nights: { type: "integer" }, crew: { type: "array" } }),
  tool("sound"),
];
// In a syntax with unquoted strings, only the schema says that "007" is one.
const MOOR = ["moor", { berth: "007", nights: 2, crew: ["Åse", { cook: true }] }];
const SOUND = ["sound", {}];

function casesOf(family, writes) {
  const reasoning = writes.thought && "Wind is rising.";
  const thought = writes.thought?.(reasoning) ?? "";
  const answer = (text) => writes.answer?.(text) ?? text;
  const preamble = writes.preamble?.("Heading in.") ?? `Heading in.${writes.afterText ?? ""}`;
  const calls = [MOOR, SOUND].slice(0, writes.mostCalls);
  // Some families end a turn of calls with a marker of its own.
  const end = family.ends?.at(-1) ?? "";
  const cases = [
    {
      name: "an answer, with the family named in the log",
      says: thought + answer("Stay in port.") + (family.ends?.[0] ?? ""),
      reasoning,
      content: "Stay in port.",
      also: (_, server) => assert.ok(server.log().includes(`(family: ${family.name})`), server.log()),
    },
    {
      name: "calls, which the next request can send back with their results",
      says: thought + writes.calls(calls) + end,
      request: { tools },
      reasoning,
      calls,
      async also({ message, usage }, server) {
        const results = message.tool_calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "Done." }));
        const next = await server.chat({ messages: [...server.request.messages, message, ...results, user("Again.")] });
        assert.ok(next.usage.prompt_tokens > usage.prompt_tokens);
        assert.equal(next.finish_reason, "tool_calls");
      },
    },
    {
      name: "a required call to a strict tool",
      says: thought + writes.calls([MOOR]) + end,
      request: { tools: [{ ...tools[0], function: { ...tools[0].function, strict: true } }], tool_choice: "required" },
      reasoning,
      calls: [MOOR],
    },
    {
      name: "JSON that is no call",
      says: thought + answer('{"name":"Skerry"}'),
      request: { tools, response_format: { type: "json_object" } },
      reasoning,
      content: '{"name":"Skerry"}',
    },
  ];
  const withText = {
    name: "text before a call",
    says: thought + preamble + writes.calls([SOUND]) + end,
    request: { tools },
    reasoning,
    content: "Heading in.",
    calls: [SOUND],
  };
  const opened = {
    name: "a thought that the prompt opens",
    says: thought.trimStart() + answer("Reef the sail."),
    request: { chat_template_kwargs: { opens_thought: true } },
    reasoning,
    content: "Reef the sail.",
  };
  return [...cases, ...(writes.textExcludesCalls ? [] : [withText]), ...(writes.thought ? [opened] : [])];
}

for (const family of FAMILIES) {
  const tags = tokenTags(family);
  const controls = [...(family.ends ?? []), ...(CONTROL_TAGS.includes(family.name) ? tags : [])];
  wireCases(family.name, casesOf(family, CASES[family.name]), { template: templateOf(family), controls, tags });
}

// What models really write, on the wire: slips in XML-like calls, quoted markup, and spare thought markers.

import { tool } from "../support/wire.ts";
import { wireCases } from "./run-cases.ts";

/** Like Qwen3.5's, it opens the thought. A script goes on from where the prompt stops in it. */
const template = `{# <tool_call> <function= <parameter= </think> #}
{% for tool in tools or [] %}Tool: {{ tool | tojson }}
{% endfor %}
{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}<|im_start|>assistant
<think>
{% endif %}`;

const tools = [
  tool("moor", { berth: { type: "string" }, nights: { type: "integer" }, crew: { type: "array" } }),
  tool("sound"),
];
const moor = (inside) => `<tool_call>\n<function=moor>\n${inside}</function>\n</tool_call>`;
const SOUND = "<tool_call>\n<function=sound>\n</function>\n</tool_call>";
const [MOORED, SOUNDED] = [
  ["moor", { berth: "007", nights: 2 }],
  ["sound", {}],
];
const NIGHTS = "<parameter=nights>\n2\n</parameter>\n";

/** A case whose answer follows a thought. */
const answering = (name, answer, expected, request = {}) => ({
  name,
  says: `<think>\nCalm.\n</think>\n\n${answer}`,
  request: { tools, ...request },
  reasoning: "Calm.",
  ...expected,
});
const quoting = (name, content) => answering(name, content, { content });

wireCases(
  "slips in calls",
  [
    answering("a closer on the value's line", moor(`<parameter=berth>\n007</parameter>\n${NIGHTS}`), {
      calls: [MOORED],
    }),
    answering("no closer before the next parameter", moor(`<parameter=berth>\n007\n${NIGHTS}`), { calls: [MOORED] }),
    answering(
      "no closer in a required call",
      moor(`<parameter=berth>\n007\n${NIGHTS}`),
      { calls: [MOORED] },
      { tools: [tool("moor", { berth: { type: "string" }, nights: { type: "integer" } })], tool_choice: "required" },
    ),
    answering("no closer before the next call", `${moor(`${NIGHTS}<parameter=berth>\n007\n`)}\n${SOUND}`, {
      calls: [MOORED, SOUNDED],
    }),
    answering("a closer named for its key", moor(`<parameter=berth>\n007\n</berth>\n${NIGHTS}`), { calls: [MOORED] }),
    answering("a list in Python's quotes", moor("<parameter=crew>['Åse', None]</parameter>"), {
      calls: [["moor", { crew: ["Åse", null] }]],
    }),
    answering(
      "a closer that nothing of the call follows is data",
      moor("<parameter=berth>\na\n</parameter>\nb\n</parameter>\n"),
      {
        calls: [["moor", { berth: "a\n</parameter>\nb" }]],
      },
    ),
  ],
  { template },
);

wireCases(
  "quoted markup and spare markers",
  [
    quoting("an opener in a code span is text", "Begin with `<tool_call>`."),
    quoting("an opener before prose is text", "A <tool_call> begins it."),
    quoting("an example in a fence is text", `See:\n\`\`\`\n${SOUND}\n\`\`\`\nSimple.`),
    answering("a call that is alone in a fence is a call", `\`\`\`xml\n${SOUND}\n\`\`\``, { calls: [SOUNDED] }),
    answering("a later thought is reasoning", "Aye.\n<think>\nOr?\n</think>\n\nAye.", {
      reasoning: "Calm.Or?",
      content: "Aye.\nAye.",
    }),
    {
      name: "doubled markers are dropped",
      says: "<think>\n<think>\nCalm.\n</think></think>Aye.",
      reasoning: "Calm.",
      content: "Aye.",
    },
    {
      name: "a call that only the thought's closer follows is a call",
      says: `<think>\nCalm.\n${SOUND}\n</think>\n\n`,
      request: { tools },
      reasoning: "Calm.",
      calls: [SOUNDED],
    },
  ],
  { template },
);

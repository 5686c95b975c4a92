/**
 * How each family writes a turn, spelled out here by other means than its description, and what its models have been
 * seen to write besides. `closers` are the tags that a raw string cannot hold.
 */
const json = (value) => JSON.stringify(value);
const raw = (value) => (typeof value === "string" ? value : json(value));
const think = (reasoning, after = "\n\n") => `<think>\n${reasoning}\n</think>${after}`;
const each = (calls, separator, write) =>
  calls.map(([name, values], index) => write(name, values, index)).join(separator);
const members = (values, write) =>
  Object.entries(values)
    .map(([key, value]) => write(key, value))
    .join("");

const hermes = {
  thought: think,
  afterText: "\n",
  calls: (calls) =>
    each(calls, "\n", (name, values) => `<tool_call>\n{"name": "${name}", "arguments": ${json(values)}}\n</tool_call>`),
};

const glm = (space) => ({
  thought: (reasoning) => `${space}<think>${reasoning}</think>${space}`,
  afterText: space,
  calls: (calls) =>
    each(calls, space, (name, values) => {
      const inside = members(
        values,
        (key, value) => `<arg_key>${key}</arg_key>${space}<arg_value>${raw(value)}</arg_value>${space}`,
      );
      return `<tool_call>${name}${space}${inside}</tool_call>`;
    }),
  closers: ["</arg_value>"],
});

function gemma(value) {
  if (typeof value === "string") return `<|"|>${value}<|"|>`;
  if (Array.isArray(value)) return `[${value.map(gemma)}]`;
  if (typeof value !== "object" || value === null) return json(value);
  return `{${Object.entries(value).map(([key, item]) => `${key}:${gemma(item)}`)}}`;
}

const PING = [["ping", {}]];
const SAVE = [["save", { text: "a" }]];
const NEXT = "<|end|><|start|>assistant";

export const CASES = {
  qwen3: {
    ...hermes,
    seen: [
      ['<tool_call>{"name":"save","arguments":{"text":"a"}}</tool_call>', { calls: SAVE }],
      ['<tool_call>\n{\n  "name": "ping",\n  "arguments": {}\n}\n</tool_call>\n', { calls: PING }],
      ['<tool_call>\n{"name": "ping", "arguments": {}}', { calls: PING }],
      ["<think>\nSplit on </¦think>.\n</think>\n\n\n  x", { reasoning: "Split on </think>.", text: "\n  x" }],
      ["<think>\n\n</think>\n\nUse <think> or </think>.", { text: "Use <think> or </think>." }],
      ["A <tool¦_call> in words.", { text: "A <tool_call> in words." }],
      ["<think>\nNever closed", { reasoning: "Never closed" }],
    ],
  },
  generic: { ...hermes, seen: [["1 < 2 <tool", { text: "1 < 2 <tool" }]] },
  "qwen3-coder": {
    thought: think,
    afterText: "\n\n",
    calls: (calls) =>
      each(calls, "\n", (name, values) => {
        const inside = members(values, (key, value) => `<parameter=${key}>\n${raw(value)}\n</parameter>\n`);
        return `<tool_call>\n<function=${name}>\n${inside}</function>\n</tool_call>`;
      }),
    closers: ["</parameter>"],
    seen: [
      ["On it.\n<function=ping>\n</function>\n</tool_call>", { text: "On it.", calls: PING }],
      ["<function=ping>\n</function>\n<function=ping>\n</function>", { calls: [...PING, ...PING] }],
      ["Write <function=ping> to call.", { text: "Write <function=ping> to call." }],
      [
        "<tool_call>\n<function=save>\n<parameter=text>\na\n</parameter>\n</parameter>\n</function>\n</tool_call>",
        { calls: SAVE },
      ],
      [
        "<tool_call>\n<function=save>\n<parameter=text>\n</parameter>\n</function>\n</tool_call>",
        { calls: [["save", { text: "" }]] },
      ],
      [
        "<tool_call>\n<function=save>\n<parameter=text>\na </parameter> b\n</function>\n</parameter>\n</function>\n</tool_call>",
        { calls: [["save", { text: "a </parameter> b\n</function>" }]] },
      ],
      [
        "<tool_call>\n<function=mix>\n<parameter=note>\nNone\n</parameter>\n<parameter=on>\nTrue\n</parameter>\n</function>\n</tool_call>",
        { calls: [["mix", { note: null, on: true }]] },
      ],
    ],
  },
  "gpt-oss": {
    thought: (reasoning) => `<|channel|>analysis<|message|>${reasoning}${NEXT}`,
    answer: (text) => `<|channel|>final<|message|>${text}`,
    preamble: (text) => `<|channel|>commentary<|message|>${text}${NEXT}`,
    calls: ([[name, values]]) =>
      `<|channel|>commentary to=functions.${name} <|constrain|>json<|message|>${json(values)}`,
    mostCalls: 1,
    seen: [
      [" to=functions.ping<|channel|>commentary json<|message|>{}", { calls: PING }],
      ["<|channel|>analysis to=functions.ping code<|message|>{}", { calls: PING }],
      ["<|channel|>commentary to=functions.ping<|channel|>commentary <|constrain|>json<|message|>{}", { calls: PING }],
      ["<|channel|>commentary<|channel|>final<|message|>Hi.", { text: "Hi." }],
      ["<|channel|>final <|constrain|>json<|message|>{}<|end|>", { text: "{}" }],
      [`<|channel|>analysis<|message|>a${NEXT}<|channel|>analysis<|message|>b`, { reasoning: "ab" }],
    ],
    unconstrained: [
      ['<|channel|>analysis to=browser.search code<|message|>{"q":1}', { reasoning: '{"q":1}' }],
      ["No header.", { text: "No header." }],
    ],
  },
  llama3: {
    calls: (calls) => each(calls, "; ", (name, values) => `{"name": "${name}", "parameters": ${json(values)}}`),
    textExcludesCalls: true,
    seen: [
      ['<|python_tag|>{"name": "ping", "parameters": {}}', { calls: PING }],
      ['{"type": "function", "name": "ping", "parameters": {}}', { calls: PING }],
      ['{"name": "ping", "age": 3}', { text: '{"name": "ping", "age": 3}' }],
      ['{"name": "Ada", "parameters": {}}', { text: '{"name": "Ada", "parameters": {}}' }],
      ['Say {"name": "ping", "parameters": {}}', { text: 'Say {"name": "ping", "parameters": {}}' }],
    ],
  },
  mistral: {
    thought: (reasoning) => `[THINK]${reasoning}[/THINK]`,
    calls: (calls) => each(calls, "", (name, values) => `[TOOL_CALLS]${name}[ARGS]${json(values)}`),
    seen: [["[TOOL_CALLS]ping[CALL_ID]a1b2c3d4e[ARGS]{}", { calls: PING }]],
  },
  "mistral-nemo": {
    thought: (reasoning) => `[THINK]${reasoning}[/THINK]`,
    calls: (calls) =>
      `[TOOL_CALLS][${each(calls, ", ", (name, values) => `{"name": "${name}", "arguments": ${json(values)}}`)}]`,
    seen: [['[TOOL_CALLS] [{"name": "ping", "arguments": {}, "id": "a1b2c3d4e"}]', { calls: PING }]],
  },
  "deepseek-v3.1": {
    thought: (reasoning) => `<think>${reasoning}</think>`,
    calls: (calls) =>
      `<｜tool▁calls▁begin｜>${each(calls, "", (name, values) => `<｜tool▁call▁begin｜>${name}<｜tool▁sep｜>${json(values)}<｜tool▁call▁end｜>`)}<｜tool▁calls▁end｜>`,
    seen: [],
  },
  "deepseek-r1": {
    thought: think,
    calls: (calls) =>
      `<｜tool▁calls▁begin｜>${each(calls, "\n", (name, values) => `<｜tool▁call▁begin｜>function<｜tool▁sep｜>${name}\n\`\`\`json\n${json(values)}\n\`\`\`<｜tool▁call▁end｜>`)}<｜tool▁calls▁end｜>`,
    seen: [],
  },
  "glm-4.5": { ...glm("\n"), seen: [] },
  "glm-4.7": {
    ...glm(""),
    seen: [["<tool_call>save\n<arg_key>text</arg_key>\n<arg_value>a</arg_value>\n</tool_call>", { calls: SAVE }]],
  },
  "gemma-4": {
    thought: (reasoning) => `<|channel>thought\n${reasoning}\n<channel|>`,
    calls: (calls) => each(calls, "", (name, values) => `<|tool_call>call:${name}${gemma(values)}<tool_call|>`),
    closers: ['<|"|>'],
    seen: [
      [
        '<|tool_call>call:mix{<|"|>note<|"|>: None, on: true}<tool_call|>',
        { calls: [["mix", { note: null, on: true }]] },
      ],
      ["<|turn>model\nHi.", { text: "Hi." }],
    ],
  },
  "kimi-k2": {
    thought: (reasoning) => `<think>${reasoning}</think>`,
    calls: (calls) =>
      `<|tool_calls_section_begin|>${each(calls, "", (name, values, index) => `<|tool_call_begin|>functions.${name}:${index}<|tool_call_argument_begin|>${json(values)}<|tool_call_end|>`)}<|tool_calls_section_end|>`,
    seen: [
      [
        "<|tool_calls_section_begin|> <|tool_call_begin|> functions.ping:12 <|tool_call_argument_begin|> {} <|tool_call_end|> <|tool_calls_section_end|>",
        { calls: PING },
      ],
      ["<|tool_call_begin|>functions.ping:0<|tool_call_argument_begin|>{}", { calls: PING }],
    ],
  },
};

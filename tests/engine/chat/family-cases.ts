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

const object = (name, values) => `{"name": "${name}", "arguments": ${json(values)}}`;
const list = (calls) => `[${each(calls, ", ", object)}]`;
const plainThought = (reasoning) => `<think>${reasoning}</think>`;

function python(value) {
  if (typeof value === "string") return `'${json(value).slice(1, -1)}'`;
  if (Array.isArray(value)) return `[${value.map(python).join(", ")}]`;
  if (value === null || typeof value === "boolean") return { null: "None", true: "True", false: "False" }[value];
  if (typeof value === "number") return json(value);
  return `{${each(Object.entries(value), ", ", (key, item) => `${json(key)}: ${python(item)}`)}}`;
}
const keywords = (calls) =>
  `[${each(calls, ", ", (name, values) => `${name}(${each(Object.entries(values), ", ", (key, value) => `${key}=${python(value)}`)})`)}]`;
const rawPython = (value) => (typeof value === "string" ? value : python(value));

const dsml = (outer) => ({
  thought: plainThought,
  afterText: "\n\n",
  calls: (calls) =>
    `<｜DSML｜${outer}>\n${each(calls, "", (name, values) => {
      const parameter = (key, value) =>
        `<｜DSML｜parameter name="${key}" string="${typeof value === "string"}">${raw(value)}</｜DSML｜parameter>\n`;
      return `<｜DSML｜invoke name="${name}">\n${members(values, parameter)}</｜DSML｜invoke>\n`;
    })}</｜DSML｜${outer}>`,
  closers: ["｜DSML｜"],
  seen: [
    [
      `<｜DSML｜${outer}>\n<｜DSML｜invoke name="mix">\n<｜DSML｜parameter name="note" string="true">null</｜DSML｜parameter>\n</｜DSML｜invoke>`,
      { calls: [["mix", { note: "null" }]] },
    ],
  ],
});

const M3 = "]<]minimax[>[";
function element(key, value) {
  const isScalar = typeof value !== "object" || value === null;
  const inside = isScalar
    ? raw(value)
    : members(value, (name, item) => element(Array.isArray(value) ? "item" : name, item));
  return `${M3}<${key}>${inside}${M3}</${key}>`;
}

const k3 = (name, inside, attributes = "") => `<|open|>${name}${attributes}<|sep|>${inside}<|close|>${name}<|sep|>`;
const typeName = (value) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
const hy = (name, inside) => `<${name}:opensource>${inside}</${name}:opensource>`;

export const CASES = {
  "deepseek-v3.2": dsml("function_calls"),
  "deepseek-v4": dsml("tool_calls"),
  "kimi-k3": {
    thought: (reasoning) => k3("think", reasoning),
    answer: (text) => `${k3("response", text)}<|close|>message<|sep|>`,
    preamble: (text) => k3("response", text),
    calls: (calls) => {
      const argument = (key, value) => k3("argument", raw(value), ` key="${key}" type="${typeName(value)}"`);
      const call = (name, values, index) =>
        k3("call", members(values, argument), ` tool="${name}" index="${index + 1}"`);
      return k3("tools", each(calls, "", call));
    },
    closers: ["<|open|>", "<|close|>"],
    seen: [
      [
        `${k3("response", "")}${k3("tools", k3("call", "", ' tool="ping" index="1"'))}<|close|>message<|sep|>`,
        { calls: PING },
      ],
    ],
  },
  "minimax-m1": {
    thought: think,
    calls: (calls) => `<tool_calls>\n${each(calls, "\n", object)}\n</tool_calls>`,
    seen: [],
  },
  "minimax-m2": {
    thought: think,
    afterText: "\n",
    calls: (calls) =>
      `<minimax:tool_call>\n${each(calls, "", (name, values) => {
        const inside = members(values, (key, value) => `<parameter name="${key}">${raw(value)}</parameter>\n`);
        return `<invoke name="${name}">\n${inside}</invoke>\n`;
      })}</minimax:tool_call>`,
    closers: ["</parameter>"],
    seen: [],
  },
  "minimax-m3": {
    thought: (reasoning) => `<mm:think>${reasoning}</mm:think>`,
    calls: (calls) =>
      `${M3}<tool_call>\n${each(calls, "", (name, values) => `${M3}<invoke name="${name}">${members(values, element)}${M3}</invoke>\n`)}${M3}</tool_call>`,
    closers: [M3],
    seen: [["</mm:think>Hi.", { text: "Hi." }]],
  },
  "seed-oss": {
    thought: (reasoning) => `<seed:think>${reasoning}</seed:think>\n`,
    afterText: "\n\n",
    calls: (calls) =>
      each(calls, "\n", (name, values) => {
        const inside = members(values, (key, value) => `<parameter=${key}>${rawPython(value)}</parameter>\n`);
        return `<seed:tool_call>\n<function=${name}>\n${inside}</function>\n</seed:tool_call>`;
      }),
    closers: ["</parameter>"],
    seen: [],
  },
  hy3: {
    thought: (reasoning) => hy("think", reasoning),
    calls: (calls) => {
      const argument = (key, value) => `${hy("arg_key", key)}\n${hy("arg_value", raw(value))}\n`;
      const call = (name, values) =>
        `${hy("tool_call", `${name}<tool_sep:opensource>\n${members(values, argument)}`)}\n`;
      return hy("tool_calls", `\n${each(calls, "", call)}`);
    },
    closers: ["</arg_value:opensource>"],
    seen: [],
  },
  hunyuan: {
    thought: (reasoning) => think(reasoning, "\n"),
    calls: (calls) => `<tool_calls>${list(calls)}</tool_calls>`,
    seen: [
      ["<think>\nPlan.\n</think>\n<answer>\nHi.\n</answer>", { reasoning: "Plan.", text: "Hi." }],
      [`<answer>\n<tool_calls>${list(PING)}</tool_calls>\n</answer>`, { calls: PING }],
    ],
  },
  apertus: {
    thought: (reasoning) => `<|inner_prefix|>${reasoning}<|inner_suffix|>`,
    calls: (calls) =>
      `<|tools_prefix|>[${each(calls, ", ", (name, values) => `{"${name}": ${json(values)}}`)}]<|tools_suffix|>`,
    seen: [],
  },
  apriel: {
    thought: (reasoning) => `Here are my reasoning steps:\n${reasoning}\n[BEGIN FINAL RESPONSE]\n`,
    afterText: "\n",
    calls: (calls) => `<tool_calls>${list(calls)}</tool_calls>`,
    seen: [["Hi.\n[END FINAL RESPONSE]", { text: "Hi." }]],
  },
  command: {
    thought: (reasoning) => `<|START_THINKING|>${reasoning}<|END_THINKING|>`,
    answer: (text) => `<|START_TEXT|>${text}<|END_TEXT|>`,
    calls: (calls) =>
      `<|START_ACTION|>[\n    ${each(calls, ",\n    ", (name, values, index) => `{"tool_call_id": "${index}", "tool_name": "${name}", "parameters": ${json(values)}}`)}\n]<|END_ACTION|>`,
    seen: [["<|START_RESPONSE|>Hi.<|END_RESPONSE|>", { text: "Hi." }]],
  },
  "granite-3": {
    thought: plainThought,
    calls: (calls) => `<|tool_call|>${list(calls)}`,
    seen: [["<think>Plan.</think><response>Hi.</response>", { reasoning: "Plan.", text: "Hi." }]],
  },
  "granite-20b": {
    calls: (calls) => each(calls, "\n", (name, values) => `<function_call> ${object(name, values)}`),
    seen: [],
  },
  "nemotron-2": { thought: think, afterText: "\n", calls: (calls) => `<TOOLCALL>${list(calls)}</TOOLCALL>`, seen: [] },
  internlm2: {
    calls: (calls) =>
      each(calls, "", (name, values) => `<|action_start|><|plugin|>\n${object(name, values)}<|action_end|>`),
    seen: [],
  },
  "gigachat-3.1": { calls: ([[name, values]]) => `<|function_call|>${object(name, values)}`, mostCalls: 1, seen: [] },
  minicpm5: {
    thought: think,
    afterText: "\n",
    calls: (calls) =>
      each(calls, "\n", (name, values) => {
        const wrapped = (value) =>
          typeof value === "string" && /[<&\n]/.test(value) ? `<![CDATA[${value}]]>` : rawPython(value);
        return `<function name="${name}">${members(values, (key, value) => `<param name="${key}">${wrapped(value)}</param>`)}</function>`;
      }),
    closers: ["</param>"],
    seen: [],
  },
  lfm2: {
    thought: plainThought,
    calls: (calls) => `<|tool_call_start|>${keywords(calls)}<|tool_call_end|>`,
    seen: [
      [
        "<|tool_call_start|>[save(text='it's\nC:\\dir \\x41')]<|tool_call_end|>",
        { calls: [["save", { text: "it's\nC:\\dir A" }]] },
      ],
    ],
  },
  pythonic: {
    calls: keywords,
    textExcludesCalls: true,
    seen: [
      ['<|python_start|>[save(text="a")]<|python_end|>', { calls: SAVE }],
      ["[mix(on=true, note=null)]", { calls: [["mix", { on: true, note: null }]] }],
      ["[1, 2] or [ping](link)", { text: "[1, 2] or [ping](link)" }],
    ],
  },
  "phi-4-mini": {
    calls: (calls) => `functools${list(calls)}`,
    seen: [["Import functools[1] first.", { text: "Import functools[1] first." }]],
  },
  xlam: { calls: list, textExcludesCalls: true, seen: [['[{"name": "Ada"}]', { text: '[{"name": "Ada"}]' }]] },
  "functionary-3.1": {
    afterText: "\n",
    calls: (calls) => each(calls, "", (name, values) => `<function=${name}>${json(values)}</function>`),
    seen: [],
  },
  llama4: {
    calls: (calls) => each(calls, "", (name, values) => `{"name": "${name}", "parameters": ${json(values)}}`),
    textExcludesCalls: true,
    seen: [['<|python_start|>{"name": "ping", "parameters": {}}<|python_end|>', { calls: PING }]],
  },
  qwen3: {
    ...hermes,
    seen: [
      ['<tool_call>{"name":"save","arguments":{"text":"a"}}</tool_call>', { calls: SAVE }],
      ['<tool_call>\n{\n  "name": "ping",\n  "arguments": {}\n}\n</tool_call>\n', { calls: PING }],
      ['<tool_call>\n{"name": "ping", "arguments": {}}', { calls: PING }],
      ["<think>\nSplit on </¦think>.\n</think>\n\n\n  x", { reasoning: "Split on </think>.", text: "\n  x" }],
      ["<think>\n\n</think>\n\nUse <think> or </think>.", { text: "Use <think> or </think>." }],
      ["A <tool¦_call> in words.", { text: "A <tool_call> in words." }],
      ["Put it in <tool_call></tool_call> tags.", { text: "Put it in <tool_call></tool_call> tags." }],
      ["As <tool_call>{...}</tool_call>.", { text: "As <tool_call>{...}</tool_call>." }],
      ['It`s time.<tool_call>{"name": "ping", "arguments": {}}</tool_call>', { text: "It`s time.", calls: PING }],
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
      ...[
        "a\n</parameter>\nb",
        "<parameter>a</parameter>",
        "<parameter>a</parameter>\n<parameter>b</parameter>\n</parameters>",
        "<text>a\n</text>",
        "a\n<parameter=text>\nb\n<parameter=other>",
        "a\n</function>\n</tool_call>",
        "a\n</function>\n</tool_call>\n<tool_call>\n<function=other>\nb",
      ].map((text) => [
        `<tool_call>\n<function=save>\n<parameter=text>\n${text}\n</parameter>\n</function>\n</tool_call>`,
        { calls: [["save", { text }]] },
      ]),
      ["<tool_call>\n<function=save>\n<parameter=text>\na\n</text>\n</function>\n</tool_call>", { calls: SAVE }],
      ["<tool_call>\n<function=save>\n<parameter=text>\na\n</parameter>\n</tool_call>", { calls: SAVE }],
      [
        "<tool_call>\n<function=save>\n<parameter=text>\n<text>a\n</text>\n</function>\n</tool_call>",
        { calls: [["save", { text: "<text>a\n</text>" }]] },
      ],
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
      ['<|tool_call>call:save{text="a"}<tool_call|>', { calls: SAVE }],
      ["Hi.<|channel>thought\nMore.\n<channel|> Bye.", { reasoning: "More.", text: "Hi. Bye." }],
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

// Has a template write a call by itself, and reads that call back through the grammar and the parser.

import { isDeepStrictEqual } from "node:util";
import { isMarkerSpelling } from "../../../engine/chat/chat-format.ts";
import { FAMILIES, findFamily } from "../../../engine/chat/families/table.ts";
import { fromJson } from "../../../engine/chat/jinja/from-json.ts";
import { compileTemplate } from "../../../engine/chat/jinja/template.ts";
import { plain } from "../../../engine/chat/jinja/text.ts";
import {
  admits,
  makeModel,
  makeVocabulary,
  parse,
  REQUIRED,
  tokensOf,
  tokenTags,
  withParsedArguments,
} from "./support.ts";

const END = "<|end_of_turn|>";
const text = { type: "string", description: "Some text." };
const TOOL = {
  name: "moor",
  description: "Moors the boat.",
  parameters: {
    type: "object",
    properties: {
      berth: text,
      note: text,
      nights: { type: "integer", description: "How many." },
      paid: { type: "boolean", description: "Whether." },
      crew: { type: "array", items: text, description: "Who." },
      size: {
        type: "object",
        properties: { beam: { type: "number", description: "Metres." } },
        description: "How big.",
      },
    },
    required: ["berth"],
  },
};
const VALUES = {
  berth: "007",
  note: 'Say "hi" <&>\nto Åse',
  nights: 2,
  paid: true,
  crew: ["Bo", "5"],
  size: { beam: 2.5 },
};

/** A model whose tokens are the template's control-like spellings, and its family's tags. */
export async function modelOf(source) {
  const named = findFamily(source, { marker: () => undefined }, {});
  const family = FAMILIES.find(({ name }) => name === named.name);
  const spelled = (source.match(/<[|｜][^<>\s{}'"]+[|｜]>/g) ?? []).filter((tag) => isMarkerSpelling(tag));
  const tags = tokenTags(named);
  const controls = new Set([END, ...(family.ends ?? []), ...spelled, "<|begin|>"]).difference(new Set(tags));
  return {
    ...makeModel(await makeVocabulary([END, ...[...controls].filter((tag) => tag !== END)], tags), source),
    source,
  };
}

function render(source, messages, more) {
  const variables = { messages, tools: [{ type: "function", function: TOOL }], bos_token: "", eos_token: END, ...more };
  try {
    return plain(
      compileTemplate(source)(new Map(Object.entries(variables).map(([key, value]) => [key, fromJson(value)]))),
    );
  } catch {
    return "";
  }
}

/** Templates differ in whether they take arguments as an object or as text, and in what they want for no content. */
const FORMS = [VALUES, JSON.stringify(VALUES)].flatMap((values) =>
  [{ content: "" }, { content: null }, {}].map((content) => ({
    role: "assistant",
    ...content,
    tool_calls: [{ id: "a1b2c3d4e", type: "function", function: { name: TOOL.name, arguments: values } }],
  })),
);

/** `fault` is absent if a call that the template renders is admitted, and parses back equal whether chosen or forced. */
export function roundTrip({ source, vocabulary, format, prepare }) {
  const question = [{ role: "user", content: "Ahoy" }];
  const opened = render(source, question, { add_generation_prompt: true });
  const listsTools = opened.includes(TOOL.name);
  if (format.family === "generic") return { listsTools, fault: "no family" };
  const faults = FORMS.map((message) => {
    const whole = render(source, [...question, message], {});
    if (!whole.slice(whole.lastIndexOf("Ahoy")).includes("007")) return "no call is rendered";
    const said = callIn(whole, prepare({ tools: [TOOL] }).parser.syntax.calls);
    for (const toolChoice of [undefined, REQUIRED]) {
      const { grammar, parser, endTokens } = prepare({ tools: [TOOL], ...(toolChoice && { toolChoice }) });
      const { thought } = parser.syntax;
      const all = tokensOf(vocabulary, (parser.start === "thinking" ? thought.close : "") + said);
      const end = all.findIndex((token) => endTokens.includes(token));
      const tokens = end < 0 ? all : all.slice(0, end);
      const reply = parse(vocabulary, parser, tokens);
      if (!toolChoice && !admits(vocabulary, grammar, tokens)) return `not admitted: ${JSON.stringify(said)}`;
      const expected = { reasoning: "", text: "", calls: [[TOOL.name, VALUES]] };
      if (!isDeepStrictEqual(withParsedArguments(reply), expected)) return `read as ${JSON.stringify(reply)}`;
    }
    return undefined;
  });
  return { listsTools, fault: faults.includes(undefined) ? undefined : faults[0] };
}

/** The last turn from where its call begins, up to the template's own end of turn. */
function callIn(rendering, { starts, bare }) {
  const turn = rendering.slice(rendering.lastIndexOf("Ahoy"));
  const places = [...starts.map(({ tag }) => tag), ...(bare ? ["[", "{"] : [])].map((tag) => turn.indexOf(tag));
  const start = Math.min(...places.filter((place) => place >= 0));
  // A family with no starts has its call in the header, after the speaker's name.
  const call = turn.slice(Number.isFinite(start) ? start : turn.indexOf("assistant") + "assistant".length);
  return call.split(
    /<\|(?:im_end|eot|eot_id|end_of_text|endoftext|role_end)\|>|<｜end▁of▁sentence｜>|<\/assistant>|<sep>|<\/s>/,
  )[0];
}

// Detection and rendering on the publishers' own chat templates, which are in ../shared.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, it } from "node:test";
import fc from "fast-check";
import { needsPython, needsShared, shared } from "../../support/needs.ts";
import { CONVERSATIONS, call, renderInPython, result, system, TOOLS, transformersVariables } from "./conversations.ts";
import {
  admits,
  assistant,
  makeModel,
  makeVocabulary,
  parse,
  request,
  runs,
  SLOW,
  user,
  withParsedArguments,
} from "./support.ts";

/** The publishers' own templates, and the family of each. */
const TEMPLATES = {
  qwen3: "qwen3",
  "qwen3.6": "qwen3-coder",
  "qwen3-coder": "qwen3-coder",
  "gpt-oss": "gpt-oss",
  llama3: "llama3",
  ministral: "mistral",
  "deepseek-v3.1": "deepseek-v3.1",
  "glm-4.7": "glm-4.7",
  "gemma-4": "gemma-4",
  "kimi-k2": "kimi-k2",
};

/** Where Jinja2 alone would lose part of the request, so that our prompt must differ. */
const ADAPTED = {
  "gpt-oss": (name) => name === "parallel",
  llama3: (name) => name === "parallel",
  ministral: (name) => name === "reasoning",
  "deepseek-v3.1": (_, tools) => tools.length > 0,
};

async function load(name) {
  const table = readFileSync(`${shared}wire/families.toml`, "utf8").split(/^(?=\[)/m);
  const section = table.find((text) => text.replaceAll('"', "").startsWith(`[${name}]`));
  const [end, control, plain] = ["end", "control", "plain"].map((key) =>
    JSON.parse(section.match(`\n${key} = (.*)`)[1]),
  );
  const controls = [...new Set([end, ...control.toReversed()])];
  const source = readFileSync(`${shared}wire/templates/${name}.jinja`, "utf8");
  const model = makeModel(await makeVocabulary(controls, plain), source);
  const text = (fields) =>
    model.format
      .render(request(fields))
      .map((span) => span.text)
      .join("");
  return {
    ...model,
    source,
    text,
    markers: [...controls, ...plain],
    special: { eos_token: end, bos_token: controls.at(-1) },
  };
}

/** Any conversation that the API lets through. Each text is `say(n)`, and `said` counts those that must show. */
function conversationOf(kinds, say) {
  let count = 0;
  const next = () => say(++count);
  const messages = kinds.flatMap((kind, index) => {
    if (kind === "empty") return assistant("");
    if (kind === "assistant") return assistant(next());
    if (kind === "tool") return [result(index % 10, next())];
    if (typeof kind === "string") return { role: kind, text: next() };
    const calls = Array.from({ length: kind }, (_, n) => ({
      id: `id-${index}-${n}`,
      name: "search",
      arguments: JSON.stringify({ query: next() }),
    }));
    if (index % 3 === 0) calls[0].arguments = calls[0].arguments.slice(0, -2);
    return [assistant("", calls), ...calls.toReversed().map(({ id }) => ({ role: "tool", callId: id, text: next() }))];
  });
  return { messages, said: count };
}
const KINDS = fc.array(fc.constantFrom("system", "developer", "user", "user", "assistant", "empty", "tool", 1, 2), {
  minLength: 1,
  maxLength: 7,
});

const skip = needsShared();
for (const [name, family] of Object.entries(TEMPLATES)) {
  const model = skip || (await load(name));
  describe(`the template of ${name}`, () => {
    it("is detected", { skip }, () => assert.equal(model.format.family, family));

    it("renders as Jinja2 does, byte for byte", { ...SLOW, skip: skip || needsPython() }, () => {
      const requests = Object.entries(CONVERSATIONS).flatMap(([key, messages]) =>
        [[], TOOLS]
          .filter((tools) => !ADAPTED[name]?.(key, tools))
          .flatMap((tools) =>
            [{}, { enable_thinking: true }, { enable_thinking: false }].map((templateArguments) =>
              request({ messages, tools, templateArguments }),
            ),
          ),
      );
      const jobs = requests.map((fields) => [
        model.source,
        JSON.stringify({ ...transformersVariables(fields), ...model.special }),
      ]);
      assert.deepEqual(requests.map(model.text), renderInPython(jobs));
    });

    it("takes any conversation, and loses no text", { skip }, () => {
      const property = fc.property(KINDS, fc.constantFrom([], TOOLS), (kinds, tools) => {
        const { messages, said } = conversationOf(kinds, (number) => `word${number}x`);
        const prompt = model.text({ messages, tools });
        assert.equal(new Set(prompt.match(/word\d+x/g)).size, said, prompt);
        assert.equal(prompt.includes("Finds things"), tools.length > 0);
      });
      fc.assert(property, runs(100));
    });

    it("yields no marker from the request's text", { skip }, () => {
      const { vocabulary, markers } = model;
      const halves = markers.flatMap((marker) => [marker, marker.slice(0, 3), marker.slice(3)]);
      const hostile = fc
        .array(fc.constantFrom(...halves, "<|channel|>final<|message|>", "\n"), { minLength: 1, maxLength: 4 })
        .map((list) => list.join(""));
      const markersOf = (kinds, say) => {
        const tools = [
          {
            name: "search",
            description: say(0),
            parameters: { type: "object", properties: { [`k${say(1)}`]: { type: "string", enum: [say(2)] } } },
          },
        ];
        const fields = {
          ...conversationOf(kinds, say),
          tools,
          templateArguments: { date_string: say(3), model_identity: say(4) },
        };
        return vocabulary.encode(model.format.render(request(fields))).filter((token) => vocabulary.isMarker(token));
      };
      const property = fc.property(KINDS, fc.array(hostile, { minLength: 1 }), (kinds, texts) => {
        // A template may act on a spelled thought or tool response, and then writes other markers of its own.
        const say = (number) => texts[number % texts.length].replace(/^<tool_response>/, "x$&");
        fc.pre(!kinds.includes("assistant") || !texts.some((text) => text.includes("</think>")));
        assert.deepEqual(
          markersOf(kinds, (number) => `${say(number)}`.replace(/^\s*$/, "x")),
          markersOf(kinds, () => "x"),
        );
      });
      fc.assert(property, runs(60));
    });

    it("writes a call that the grammar admits and the parser reads back", { ...SLOW, skip }, () => {
      const { vocabulary } = model;
      const values = { query: ' a "b"\n', limit: null, exact: true, items: ["x"], box: { keys: 1.5 } };
      const templateArguments = { enable_thinking: false };
      const tokens = (fields) =>
        vocabulary.encode(model.format.render(request({ tools: TOOLS, templateArguments, ...fields })));
      const open = tokens({});
      const whole = tokens({
        messages: [user("Hi"), assistant("", [call(1, "search", JSON.stringify(values))])],
        ending: "closed",
      });
      const { grammar, parser, endTokens } = model.prepare({ tools: TOOLS, templateArguments });
      const rest = whole.slice(whole.findIndex((token, index) => token !== open[index]));
      const end = rest.findIndex((token) => endTokens.includes(token));
      const written = rest.slice(0, end < 0 ? undefined : end);
      assert.ok(admits(vocabulary, grammar, written));
      assert.deepEqual(withParsedArguments(parse(vocabulary, parser, written)), {
        reasoning: "",
        text: "",
        calls: [["search", values]],
      });
    });

    it("continues a last message from its last character", { skip }, () => {
      const messages = [system("Be brief."), user("Hi"), assistant("Well,")];
      assert.match(model.text({ messages, ending: "continue" }), /Well,$/);
      const { parser } = model.prepare({ messages, ending: "continue" });
      assert.deepEqual(parse(model.vocabulary, parser, [...Buffer.from("\n no")]), {
        reasoning: "",
        text: "\n no",
        calls: [],
      });
    });
  });
}

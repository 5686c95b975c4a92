// Properties that every family's parser and grammar must have, with its tags as tokens and as text.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import Ajv from "ajv";
import fc from "fast-check";
import { createParser } from "../../../engine/chat/chat-format.ts";
import { FAMILIES } from "../../../engine/chat/families/table.ts";
import { tagsOf } from "../../../engine/chat/syntax.ts";
import { CASES } from "./family-cases.ts";
import {
  AUTO,
  admits,
  babble,
  familyModel,
  parse,
  REQUIRED,
  regrouped,
  runs,
  SLOW,
  spelled,
  spellingsOf,
  tokensOf,
  withParsedArguments,
} from "./support.ts";

const closed = (properties, required = []) => ({ type: "object", properties, required, additionalProperties: false });
const TOOLS = [
  { name: "ping" },
  { name: "ping.all", parameters: closed({}) },
  { name: "save", parameters: closed({ text: { type: "string" } }, ["text"]) },
  {
    name: "mix",
    parameters: {
      ...closed(
        {
          on: { type: "boolean" },
          note: { anyOf: [{ type: "string" }, { type: "null" }] },
          size: { type: "integer", minimum: -5, maximum: 500 },
          zip: { type: "string", pattern: "^\\d{5}$" },
          unit: { enum: ["cm", "1", 2] },
          box: { $ref: "#/$defs/Box" },
        },
        ["on"],
      ),
      $defs: { Box: closed({ tags: { type: "array", items: { type: "string" } }, inner: { $ref: "#/$defs/Box" } }) },
    },
  },
];
const STRICT = TOOLS.map((tool) => ({ ...tool, strict: true }));
const ANSWER = {
  kind: "json",
  strict: true,
  schema: closed({ name: { type: "string" }, n: { type: "integer" } }, ["name"]),
};
const ajv = new Ajv({ strict: false });
const fits = (name, value) => ajv.validate(TOOLS.find((tool) => tool.name === name).parameters ?? closed({}), value);
const NOTHING = { reasoning: "", text: "", calls: [] };

it("every family has its cases", () => {
  assert.deepEqual(Object.keys(CASES).sort(), FAMILIES.map(({ name }) => name).sort());
});

/** Turns for a family: any text in the strings, its own markers included, but for what would end the string. */
function turnsOf(family, cases) {
  const tags = tagsOf({ ...family, lead: undefined, channels: undefined }).filter(
    (tag) => !cases.closers?.includes(tag),
  );
  const pieces = fc.constantFrom(
    "\n",
    " ",
    '"',
    "\\",
    "{",
    "}",
    ",",
    "<",
    "é",
    "🙂",
    "\ufeff",
    "\t",
    "5",
    "true",
    ...tags,
  );
  const data = fc
    .array(fc.oneof(pieces, fc.stringMatching(/^[a-z]{1,4}$/)), { maxLength: 6 })
    .map((list) => list.join(""));
  const prose = fc.stringMatching(/^[a-zé]([a-z "{}<\n]{0,12}[a-z.])?$/u);
  const box = fc.record({ tags: fc.array(data, { maxLength: 2 }), inner: fc.constant({}) }, { requiredKeys: [] });
  const mix = fc.record(
    {
      on: fc.boolean(),
      note: fc.option(data),
      size: fc.integer({ min: -5, max: 500 }),
      zip: fc.constant("00501"),
      unit: fc.constantFrom("cm", "1", 2),
      box,
    },
    { requiredKeys: ["on"] },
  );
  const call = fc.oneof(
    fc.tuple(fc.constantFrom("ping", "ping.all"), fc.constant({})),
    fc.tuple(fc.constant("save"), fc.record({ text: data })),
    fc.tuple(fc.constant("mix"), mix),
  );
  const reasoning = cases.thought ? fc.oneof(fc.constant(""), prose) : fc.constant("");
  return fc
    .record({
      reasoning,
      text: fc.oneof(fc.constant(""), prose),
      calls: fc.array(call, { maxLength: cases.mostCalls ?? 3 }),
    })
    .map((turn) =>
      JSON.parse(JSON.stringify(cases.textExcludesCalls && turn.calls.length > 0 ? { ...turn, text: "" } : turn)),
    );
}

function write(cases, { reasoning, text, calls }) {
  const thought = reasoning ? cases.thought(reasoning) : "";
  if (calls.length === 0) return thought + (cases.answer?.(text) ?? text);
  return thought + (text ? (cases.preamble?.(text) ?? text + (cases.afterText ?? "")) : "") + cases.calls(calls);
}

for (const family of FAMILIES) {
  const cases = CASES[family.name];
  for (const asText of spellingsOf(family)) {
    const model = await familyModel(family, { asText });
    const { vocabulary } = model;
    const openers = [family.calls.starts[0]?.tag, family.thought?.open[0]].filter(Boolean);
    const hasTokens = openers.every((tag) => tokensOf(vocabulary, tag).some((token) => vocabulary.isMarker(token)));
    const turns = turnsOf(family, cases);
    const says = (prepared, said, expected) => {
      const tokens = tokensOf(vocabulary, said);
      assert.ok(
        !prepared.grammar || admits(vocabulary, prepared.grammar, tokens),
        `not admitted: ${JSON.stringify(said)}`,
      );
      assert.deepEqual(withParsedArguments(parse(vocabulary, prepared.parser, tokens)), { ...NOTHING, ...expected });
    };
    const refuses = (prepared, said) =>
      assert.ok(!admits(vocabulary, prepared.grammar, tokensOf(vocabulary, said)), said);

    describe(`${family.name}, with its tags as ${asText ? "text" : "tokens"}`, () => {
      it("is found from its signs, and needs no grammar for plain chat", () => {
        assert.equal(model.format.family, family.name);
        assert.equal(model.prepare({}).grammar, undefined);
      });

      it("admits a written turn, and parses it back to itself", SLOW, () => {
        const property = fc.property(turns, fc.constantFrom(TOOLS, STRICT), (turn, tools) => {
          says(model.prepare({ tools }), write(cases, turn), turn);
          if (turn.calls.length > 0 && !turn.text)
            says(model.prepare({ tools, toolChoice: REQUIRED }), write(cases, turn), turn);
        });
        fc.assert(property, runs(15));
      });

      it("gives one reply however the bytes fall into tokens, and a prefix of it when cut", SLOW, () => {
        const { parser } = model.prepare({ tools: TOOLS });
        const property = fc.property(turns, fc.nat(), (turn, place) => {
          const tokens = tokensOf(vocabulary, write(cases, turn));
          const whole = parse(vocabulary, parser, tokens);
          assert.deepEqual(parse(vocabulary, parser, regrouped(tokens)), whole);
          const cut = parse(vocabulary, parser, tokens.slice(0, place % (tokens.length + 1)), true);
          for (const [index, [name, text]] of cut.calls.entries()) {
            assert.equal(name, whole.calls[index][0]);
            assert.ok(whole.calls[index][1].startsWith(text));
          }
          // Padding and half a tag are text until they turn out to be markup.
          if (!hasTokens || family.calls.bare) return;
          assert.ok(whole.reasoning.startsWith(cut.reasoning.replace(/\s*<?$/, "")));
          assert.ok(whole.text.startsWith(cut.text.replace(/\s*<?$/, "")));
        });
        fc.assert(property, runs(60));
      });

      it("reads whatever its grammar admits", SLOW, () => {
        const demands = fc.record({
          tools: fc.constantFrom(TOOLS, STRICT),
          toolChoice: fc.constantFrom(
            AUTO,
            REQUIRED,
            { mode: "auto", parallel: false, only: ["save", "mix"] },
            { mode: "none", parallel: true },
          ),
          format: fc.constantFrom(undefined, undefined, ANSWER),
        });
        const property = fc.property(demands, turns, fc.nat(), (fields, turn, seed) => {
          const { grammar, parser } = model.prepare(fields);
          const { tokens, isWhole } = babble(vocabulary, grammar, seed, tokensOf(vocabulary, write(cases, turn)));
          if (!isWhole) return;
          const said = JSON.stringify(spelled(vocabulary, tokens));
          const { text, calls } = parse(vocabulary, parser, tokens);
          const { mode, parallel, only } = fields.toolChoice;
          for (const [name, json] of calls) {
            assert.match(json, /^\{.*\}$/s, said);
            assert.ok(only?.includes(name) ?? true, said);
            assert.ok(fits(name, JSON.parse(json)) || (fields.tools === TOOLS && mode === "auto"), said);
          }
          assert.ok(calls.length <= (mode === "none" ? 0 : parallel ? Infinity : 1), said);
          if (mode === "required") assert.ok(calls.length > 0 && text === "", said);
          if (!fields.format || calls.length > 0) return;
          assert.match(text, /^\s*\{/, said);
          assert.ok(ajv.validate(ANSWER.schema, JSON.parse(text)), said);
        });
        fc.assert(property, runs(20));
      });

      it("makes a reply of any tokens at all", () => {
        const { parser } = model.prepare({ tools: TOOLS });
        const markup = tokensOf(
          vocabulary,
          write(cases, { reasoning: cases.thought && "r", text: "t", calls: [["save", { text: "a" }]] }),
        );
        const stretch = fc.oneof(
          fc.nat(vocabulary.size - 1),
          fc.tuple(fc.nat(markup.length), fc.nat(markup.length)).map((ends) => markup.slice(...ends)),
        );
        const property = fc.property(fc.array(stretch), fc.boolean(), (stretches, cut) => {
          const reader = createParser(parser, vocabulary);
          const tokens = stretches.flat();
          const pieces = [...tokens.flatMap((token) => reader.push(token)), ...reader.end(cut)];
          const positions = pieces.flatMap((piece) => piece.position ?? []);
          assert.deepEqual(
            positions,
            positions.toSorted((a, b) => a - b),
          );
          assert.ok(reader.reasoningTokens >= 0 && reader.reasoningTokens <= tokens.length);
          assert.ok(
            pieces.every(({ kind }, index) => kind !== "arguments" || /call|arguments/.test(pieces[index - 1].kind)),
          );
        });
        fc.assert(property, runs(60));
      });

      it("holds the model to the tool choice and the schemas", SLOW, () => {
        const [ping, save] = [
          ["ping", {}],
          ["save", { text: "a" }],
        ];
        refuses(model.prepare({ tools: TOOLS, toolChoice: REQUIRED }), write(cases, { text: "Hi.", calls: [] }));
        refuses(model.prepare({ tools: TOOLS, toolChoice: { ...REQUIRED, only: ["save"] } }), cases.calls([ping]));
        refuses(model.prepare({ tools: TOOLS, toolChoice: { mode: "none", parallel: true } }), cases.calls([ping]));
        refuses(model.prepare({ tools: STRICT }), cases.calls([["mix", { on: true, size: 501 }]]));
        refuses(model.prepare({ tools: STRICT }), cases.calls([["save", {}]]));
        if (!cases.mostCalls)
          refuses(model.prepare({ tools: TOOLS, toolChoice: { ...AUTO, parallel: false } }), cases.calls([ping, save]));
        const open = [{ name: "save", parameters: { properties: { text: {} } } }];
        refuses(model.prepare({ tools: open, toolChoice: REQUIRED }), cases.calls([["save", { madeUp: 1 }]]));
        says(model.prepare({ tools: open }), cases.calls([["save", { madeUp: 1 }]]), {
          calls: [["save", { madeUp: 1 }]],
        });
        const calls = [["mix", { size: 3, on: true }]];
        says(model.prepare({ tools: TOOLS, toolChoice: REQUIRED }), cases.calls(calls), { calls });
        says(model.prepare({ tools: TOOLS, format: ANSWER }), cases.calls(calls), { calls });
      });

      it("starts a format after the thought", SLOW, () => {
        const reasoning = cases.thought ? "Not JSON {" : "";
        for (const [format, text] of [
          [ANSWER, '{ "name": "ping" }'],
          [{ kind: "choice", options: ["\nyes", "no"] }, "\nyes"],
        ]) {
          for (const tools of [[], TOOLS]) {
            says(model.prepare({ format, tools }), write(cases, { reasoning, text, calls: [] }), { reasoning, text });
            refuses(model.prepare({ format, tools }), write(cases, { reasoning, text: "Hi.", calls: [] }));
          }
        }
      });

      if (asText) return;

      it("reads what its models have been seen to write", SLOW, () => {
        for (const [said, expected] of cases.seen) says(model.prepare({ tools: TOOLS }), said, expected);
        for (const [said, expected] of cases.unconstrained ?? []) says(model.prepare({}), said, expected);
      });

      if (!cases.thought) return;

      it("admits the closing of a thought that runs out of budget", SLOW, () => {
        for (const fields of [{ tools: STRICT }, { format: ANSWER }]) {
          const { grammar, parser, thinking } = model.prepare({ ...fields, thinkingBudget: 2 });
          const begun = tokensOf(vocabulary, cases.thought("ab@").split("@")[0]);
          assert.ok(begun.join().includes(thinking.opener.join()));
          const text = '{"name":"x"}';
          const answer = fields.tools ? (cases.answer?.(text) ?? text) : text;
          const tokens = [...begun, ...thinking.closing, ...tokensOf(vocabulary, answer)];
          assert.ok(admits(vocabulary, grammar, tokens));
          assert.deepEqual(parse(vocabulary, parser, tokens), { reasoning: "ab", text, calls: [] });
        }
      });

      if (family.channels) return;

      it("takes a call inside a thought for one only if it ends the turn", SLOW, () => {
        const calls = [["save", { text: "a" }]];
        const markup = (cases.afterText ?? "") + cases.calls(calls);
        const unclosed = cases.thought(`Plan.${markup}@`).split("@")[0];
        const mention = `Start with ${family.calls.starts[0].tag} then.`;
        for (const fields of [{ tools: TOOLS }, { tools: STRICT }, { tools: TOOLS, toolChoice: REQUIRED }]) {
          const prepared = model.prepare(fields);
          // A forced call can only stand in a thought if the grammar can follow it there.
          if (!fields.toolChoice || prepared.parser.constrainsThoughtCalls) {
            says(prepared, unclosed, { reasoning: "Plan.", calls });
            says(prepared, cases.thought(`Plan.${markup}`), { reasoning: "Plan.", calls });
          }
          for (const reasoning of [`Plan.${markup}`, `Plan.${markup} No.`, mention]) {
            says(prepared, cases.thought(reasoning) + cases.calls(calls), { reasoning, calls });
          }
        }
        // Where a run of calls needs no end, half of a second call can pass as prose, and the closer is not its data.
        const strict = model.prepare({ tools: STRICT });
        const half = cases.calls([...calls, ["save", { text: "@" }]]).split("@")[0];
        const abandoned = tokensOf(vocabulary, `${cases.thought(`Plan.${cases.afterText ?? ""}${half}`)}Hello.`);
        if (admits(vocabulary, strict.grammar, abandoned))
          assert.equal(parse(vocabulary, strict.parser, abandoned).text, "Hello.");
        const { parser } = model.prepare({ tools: TOOLS });
        assert.deepEqual(parse(vocabulary, parser, tokensOf(vocabulary, unclosed), true), {
          ...NOTHING,
          reasoning: `Plan.${markup}`,
        });
        says(model.prepare({ tools: TOOLS }), unclosed.replace("save", "lose"), {
          reasoning: `Plan.${markup.replace("save", "lose")}`,
        });
      });
    });
  }
}

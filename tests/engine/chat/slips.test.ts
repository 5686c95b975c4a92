// Takes a valid turn in each family and makes the slips that models make. The turn must still be able to end, and no
// call may be invented, lost or merged.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import fc from "fast-check";
import { FAMILIES } from "../../../engine/chat/families/table.ts";
import { spell } from "../../../engine/chat/syntax.ts";
import { CASES } from "./family-cases.ts";
import { callSlipsOf, quotationsOf } from "./slips.ts";
import {
  admits,
  familyModel,
  parse,
  REQUIRED,
  regrouped,
  runs,
  SLOW,
  spellingsOf,
  tokensOf,
  withParsedArguments,
} from "./support.ts";

const string = { type: "string" };
const tool = (name, properties, required = []) => ({
  name,
  parameters: { type: "object", properties, required, additionalProperties: false },
});
const TOOLS = [
  tool("wipe", {}),
  tool("write", { path: string, body: string }, ["path"]),
  tool("find", { query: string, limit: { type: "integer" }, tags: { type: "array", items: string } }),
];
const STRICT = TOOLS.map((each) => ({ ...each, strict: true }));

const words = fc.constantFrom("a.txt", "007", "é 🙂", "x < y", "<b>hi</b>", "one\n  two", "it's", "<p>\nhi\n</p>");
const call = fc.oneof(
  fc.tuple(fc.constant("wipe"), fc.constant({})),
  fc.tuple(fc.constant("write"), fc.record({ path: words, body: words }, { requiredKeys: ["path"] })),
  fc.tuple(
    fc.constant("find"),
    fc.record({ query: words, limit: fc.nat(99), tags: fc.constant(["a", "b"]) }, { requiredKeys: [] }),
  ),
);
const plainly = (value) => JSON.parse(JSON.stringify(value));

for (const family of FAMILIES) {
  const cases = CASES[family.name];
  const someCalls = fc.array(call, { minLength: 1, maxLength: cases.mostCalls ?? 3 }).map(plainly);
  for (const asText of spellingsOf(family)) {
    const model = await familyModel(family, { asText });
    const { vocabulary } = model;
    const thought = cases.thought?.("Plan.") ?? "";
    const reasoning = cases.thought ? "Plan." : "";

    /** The reply to what was said, which the grammar must let the model say and then stop, in any tokens. */
    function replyTo(fields, said) {
      const { grammar, parser } = model.prepare(fields);
      const tokens = tokensOf(vocabulary, said);
      assert.ok(!grammar || admits(vocabulary, grammar, tokens), `cannot end: ${JSON.stringify(said)}`);
      const reply = parse(vocabulary, parser, tokens);
      assert.deepEqual(parse(vocabulary, parser, regrouped(tokens)), reply);
      return { said, ...withParsedArguments(reply) };
    }
    const reads = (fields, said, expected) =>
      assert.deepEqual(replyTo(fields, said), { said, reasoning: "", text: "", calls: [], ...expected });

    describe(`${family.name} slips, with its tags as ${asText ? "text" : "tokens"}`, () => {
      it("reads the calls that were meant", SLOW, () => {
        const slips = fc.array(fc.tuple(fc.constantFrom(...callSlipsOf(family)), fc.nat()), {
          minLength: 1,
          maxLength: 3,
        });
        const demands = fc.constantFrom({ tools: TOOLS }, { tools: STRICT }, { tools: TOOLS, toolChoice: REQUIRED });
        const property = fc.property(someCalls, slips, demands, (calls, chosen, fields) => {
          const isHeld = fields.tools === STRICT || fields.toolChoice !== undefined;
          const apt = chosen.filter(([slip]) => !(slip.onlyFree && isHeld) && !(slip.onlyChosen && fields.toolChoice));
          const said = apt.reduce((text, [slip, place]) => slip.apply(text, place), cases.calls(calls));
          reads(fields, thought + said, { reasoning, calls });
        });
        fc.assert(property, runs(family.calls.arguments.kind === "json" ? 6 : 40));
      });

      if (family.channels) return;

      it("takes quoted markup for text, and still reads a call after it", SLOW, () => {
        const property = fc.property(
          someCalls,
          fc.nat(),
          fc.boolean(),
          fc.constantFrom(TOOLS, STRICT),
          (calls, pick, goesOn, tools) => {
            const quotations = quotationsOf(family, cases.calls(calls), asText);
            const text = quotations[pick % quotations.length];
            if (!goesOn || cases.textExcludesCalls) return reads({ tools }, thought + text, { reasoning, text });
            reads({ tools }, thought + text + (cases.afterText ?? "") + cases.calls(calls), { reasoning, text, calls });
          },
        );
        fc.assert(property, runs(12));
      });

      it("takes a call that ends the turn in a fence for a call, if its schema allows", SLOW, () => {
        const calls = [["write", { path: "a" }]];
        const markup = cases.calls(calls);
        reads({ tools: STRICT }, `\`\`\`xml\n${markup}\n\`\`\``, { calls });
        const invalid = `\`\`\`\n${cases.calls([["write", {}]])}\n\`\`\``;
        reads({ tools: STRICT }, invalid, { text: invalid });
        if (cases.textExcludesCalls) return;
        const { text, ...reply } = replyTo({ tools: TOOLS }, `So:\n\`\`\`\n${markup}\n`);
        assert.deepEqual([text.trimEnd(), reply.calls], ["So:\n```", calls]);
      });

      if (!cases.thought) return;
      const [open, close] = [spell(family.thought.open), family.thought.close];

      it("drops thought markers that are only framing", SLOW, () => {
        for (const fields of [{}, { tools: TOOLS }]) {
          const expected = { reasoning, text: "Hi." };
          reads(fields, `${thought.replace(open, open + open)}Hi.`, expected);
          reads(fields, `${thought.replace(close, close + close)}Hi.`, expected);
          reads(fields, `${thought}Hi.\n${close}\nBye.`, { reasoning, text: "Hi.\nBye." });
          for (const text of [`Say ${close} to stop.`, `So:\n\`\`\`\n${open}\n${close}\n\`\`\``]) {
            reads(fields, thought + text, { reasoning, text });
          }
        }
      });

      if (family.markers?.some((marker) => open.includes(marker))) return;

      it("takes a later thought for reasoning, and a call rehearsed in it for none", SLOW, () => {
        const more = `Try ${cases.calls([["wipe", {}]])} or not.`;
        reads({ tools: TOOLS }, `${thought}Hi.\n${cases.thought(more).trimStart()}Bye.`, {
          reasoning: reasoning + more,
          text: "Hi.\nBye.",
        });
      });
    });
  }
}

for (const name of ["qwen3", "qwen3-coder", "gemma-4", "deepseek-v4"]) {
  for (const asText of [false, true]) {
    const family = FAMILIES.find((each) => each.name === name);
    const { vocabulary, prepare } = await familyModel(family, { asText });

    it(
      `${name}'s grammar and parser agree on where a call begins, with tags as ${asText ? "text" : "tokens"}`,
      SLOW,
      () => {
        const { grammar, parser } = prepare({ tools: TOOLS });
        const tags = [family.calls.starts[0].tag, family.thought.open[0], family.thought.close].map(
          (tag) => `${tag}, `,
        );
        const piece = fc.constantFrom(
          "`",
          "``",
          "```",
          "\n```",
          "\n````",
          "\n~~~",
          "~",
          "\n",
          "\n",
          " ",
          "\r",
          "é",
          ...tags,
        );
        const property = fc.property(fc.array(piece, { maxLength: 9, size: "max" }), (pieces) => {
          // The grammar lets text follow the markup only if that was no call.
          const said = `So${pieces.join("")}${CASES[name].calls([["wipe", {}]])} and so on`;
          const tokens = tokensOf(vocabulary, said);
          const isText = parse(vocabulary, parser, tokens).calls.length === 0;
          assert.equal(admits(vocabulary, grammar, tokens), isText, JSON.stringify(said));
        });
        fc.assert(property, runs(40));
      },
    );
  }
}

// Regular expressions, choices and clients' grammars.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import fc from "fast-check";
import { refusal, runs, SLOW } from "../chat/support.ts";
import { allows, grammarOf, json, samples } from "./support.ts";

const regex = (pattern) => ({ kind: "regex", pattern });
const grammar = (source) => ({ kind: "grammar", source });

function check(constraint, good, bad) {
  for (const text of good) assert.ok(allows(constraint, text), text);
  for (const text of bad) assert.ok(!allows(constraint, text), text);
}

describe("patterns", () => {
  const PATTERNS = [
    "a",
    "^a|b$",
    "(^|/)a+?",
    "^$|^(a$)",
    '^[^\\s"]{2}$',
    "^[\\w-.]+$",
    "^[[&&~]\\\\?$",
    "^(?!a)(?=.*b).{1,3}$",
    "\\D\\S\\W",
    "^\\p{L}\\u00e9?$",
    "^[^]\\n",
    "a{2}|\\{$",
  ];

  it("match what JavaScript's match, inside a JSON string", SLOW, () => {
    const texts = fc.string({ unit: fc.constantFrom(...'aabb/"\\\n [&é-{1'), maxLength: 3 });
    for (const pattern of PATTERNS) {
      const judge = new RegExp(pattern, pattern.includes("\\p") ? "u" : "");
      const constraint = json({ type: "string", pattern });
      for (const text of fc.sample(texts, runs(25)))
        assert.equal(
          allows(constraint, JSON.stringify(text)),
          judge.test(text),
          `${pattern} on ${JSON.stringify(text)}`,
        );
      for (const text of samples(constraint, 2)) assert.match(JSON.parse(text), judge);
    }
  });

  it("must match a whole answer, in Python's spelling too", () => {
    check(regex("\\d{,2}-(?P<x>a|b)\\Z"), ["-a", "12-b"], ["123-a", "-ab", "٣-a"]);
    check(regex("(?i)yes|"), ["YeS", ""], ["no"]);
  });

  it("cannot break out of the grammar, or name a marker", () => {
    check(regex("a/ | <\\[271\\]> | /b"), ["a/ ", " /b"], ["a", "b"]);
    check(regex("<think>|.*"), ["<¦think>"], ["<think>"]);
  });

  it("are refused with the cause", () => {
    refusal(() => grammarOf(regex("(a")), /not closed/);
    refusal(() => grammarOf(regex("(a)\\1")), /backreference/);
    refusal(() => grammarOf(regex("[z-a]")), /regex/);
    refusal(() => grammarOf(regex("(?!a)a")), /matches nothing/);
    refusal(() => grammarOf(regex("(".repeat(5000))), /nested/);
  });
});

it("a choice is one of its options, whatever they hold", SLOW, () => {
  const property = fc.property(
    fc.array(fc.string({ unit: fc.constantFrom(...'a"\\/|\n\0\x7f<>%é🙂') }), { minLength: 1, maxLength: 3 }),
    (options) => {
      check({ kind: "choice", options }, options, ["b"]);
    },
  );
  fc.assert(property, runs(30));
  refusal(() => grammarOf({ kind: "choice", options: [] }), /at least one/);
});

describe("a client's grammar", () => {
  it("may be GBNF", () => {
    const sums = `# Sums.\r\nroot ::= sum-of\n  ("=" [0-9]{1, 2})?\nsum-of ::= term (ws [-+] ws term)*\nterm ::= [a-z\\u00e9]+ | "(" sum-of ")"\n  | "\\"\\x41"\nws ::= " "?`;
    check(grammar(sums), ["a + (bé-c)=12", '"A'], ["a +", "a=123", "(a"]);
    check(grammar('root ::= [a-z]+ "x" | ""'), ["axx", ""], ["x"]);
  });

  it("may be Lark", () => {
    const source =
      '// Lists.\n?start: "[" item ("," item)~0..2 "]"\nitem: INT | /<\\w+>/ | %json {"const": "<@>"}\n%import common.INT\n%ignore " "';
    check(grammar(source), ["[1, <a>]", '["<@>"]'], ["[1,2,3,4]", "[]"]);
  });

  it("is refused if it is broken, or reaches past its text", () => {
    refusal(() => grammarOf(grammar('start ::= "a"')), /no rule named "root"/);
    refusal(() => grammarOf(grammar('root ::= ("a"')), /syntax error/);
    refusal(() => grammarOf(grammar('root ::= "a" root')), /without end/);
    refusal(() => grammarOf(grammar("root ::= <think>")), /syntax error/);
    refusal(() => grammarOf(grammar("start: absent")), /absent/);
    refusal(() => grammarOf(grammar('start: "a"\n}\nx: %lark {\nstart: "b"')), /does not compile/);
    refusal(() => grammarOf(grammar('{"grammars": [{"lark_grammar": "start: <[1]>"}]}')), /does not compile/);
    refusal(() => grammarOf(grammar('start: "\\"" <[271]> "\\""')), /special tokens/);
    refusal(() => grammarOf(grammar('start: A\nA: ~"a"')), /negation/);
    refusal(() => grammarOf(grammar('start[stop="x"]: /.*/')), /stop/);
    refusal(() => grammarOf(grammar(`start: "${"a".repeat(60_000)}"`)), /limit/);
  });
});

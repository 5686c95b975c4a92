// Mutated grammars and patterns give Lark that llguidance can judge, or a ConstraintError.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ConstraintError } from "../../../engine/grammar/constraint-error.ts";
import { Refusal } from "../../../engine/refusal.ts";
import { FUZZING, fuzz } from "../../support/fuzz.ts";
import { grammarOf, json } from "./support.ts";

const isRefusal = (error) => error instanceof Refusal || error instanceof ConstraintError;
const compiles = (format) => assert.match(grammarOf(format), /^start: /m);
const ESCAPES = String.raw`\ \x \x4 \u \ud83d \u{110000} \u{0} \U0010FFFF \UFFFFFFFF \p{L} \p{Nope} \d \W \1 \n`;
const SHARED = [
  ...ESCAPES.split(" "),
  ..."( ) [ ] [^ | * + ? { } {2} {3,1} {,} {0} - . / \" ' z-a 😀 \ud800 \0".split(" "),
];

test("GBNF", FUZZING, () => {
  const samples = [
    String.raw`root ::= item ("," ws item)* # a list
item ::= [a-z\x41\u00e9]+ | "\"" [^"\\]{1,3} "\"" | "(" root ")"
ws ::= [ \t\n]?`,
    "root ::= a b{2,} .\na ::= 'x' a | \nb ::= (\"\\U0001F600\" | [\\U0001F600-\\U0001F64F])?",
  ];
  const words = [...SHARED, "::=", "root", "\nroot ::= ", "\n", "#", "a"];
  fuzz({ samples, words, count: 400, isRefusal, parse: (source) => compiles({ kind: "grammar", source }) });
});

test("a client's Lark", FUZZING, () => {
  const samples = ['start: ITEM ("," ITEM)~1..3 // a list\nITEM: /[a-z]+/i | "x"\n%ignore " "', "start: %json {}"];
  const words = [...SHARED, ":", "start", "\n", "%lark {", "%regex", "&", "[lazy]", "<[1]>"];
  fuzz({ samples, words, count: 200, isRefusal, parse: (source) => compiles({ kind: "grammar", source }) });
});

test("patterns, alone and in a schema", FUZZING, () => {
  const samples = [
    String.raw`^(?=.*\d)(?!x)[A-Za-z0-9_\-]{2,8}(?:\.\w+|\u00e9\ud83d\ude00)*?$`,
    String.raw`(?i)(?<name>a|b+)[^\s"\\]\p{Lu}?(^c|d$)`,
    String.raw`\A\d{4}-(0[1-9]|1[0-2])\x2f.{,3}\Z`,
  ];
  const words = [...SHARED, "(?:", "(?=", "(?!", "(?<", "(?s)", "^", "$", "[:alpha:]", "&&", "~~"];
  const parse = (pattern) =>
    compiles(pattern.length % 2 ? { kind: "regex", pattern } : json({ type: "string", pattern }));
  fuzz({ samples, words, count: 400, isRefusal, parse });
});

test("a quote or a bracket that is not closed is refused, however many follow it", () => {
  const refuses = (source, message) => assert.throws(() => grammarOf({ kind: "grammar", source }), message);
  refuses(`root ::= ${"[".repeat(49_000)}`, /the \[ is not closed/);
  refuses(`root ::= ${'"\\'.repeat(24_000)}`, /the " is not closed/);
  refuses(`start: ${'"\\'.repeat(24_000)}`, /does not compile/);
  refuses('start: "a" /b <[1]>', /special tokens/);
});

test("a pattern that is endless work for its first character is refused", FUZZING, () => {
  for (const pattern of [String.raw`(?!x)\w{2,8}(?:u{100000000}\w+|é)*`, "(?!.*a.{40}).*b.{40}"]) {
    assert.throws(() => grammarOf({ kind: "regex", pattern }), /too large/);
    assert.throws(() => grammarOf(json({ type: "string", pattern: `^${pattern}$` })), /cannot be enforced/);
  }
  const spaces = String.raw`(?!\s*\t\s{40})\s*\n\s{40}(?:\t{100000000}|\n)`;
  assert.throws(() => grammarOf(json({ type: "array" }, true, spaces)), /whitespace pattern is too large/);
});

test("so is such an intersection in a client's Lark, wherever it stands", FUZZING, () => {
  const endless = "/z|y[ab]*a[ab]{40}c/ & /z|y(ab|b|a)*b[ab]{39}[ab]c/";
  for (const source of [
    `start: T\nT: ${endless}`,
    `start: "x" t\nt[lazy]: ${endless}`,
    `start: "x"\n%ignore ${endless}`,
  ]) {
    assert.throws(() => grammarOf({ kind: "grammar", source }), /does not compile.*fuel/, source);
  }
  compiles({ kind: "grammar", source: "start: T\nT: /[a-z]+/ & /.*a.{3}/" });
});

test("a rule with thousands of alternatives that start with itself is refused", FUZZING, () => {
  const grammar = (count) => ({ kind: "grammar", source: `root ::= "x" root | ${"root | ".repeat(count)}` });
  compiles(grammar(50));
  assert.throws(() => grammarOf(grammar(6000)), /too many alternatives/);
});

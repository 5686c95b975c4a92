// A template that is wrong, or that runs away, gives a TemplateError that says so.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { FILTERS } from "../../../engine/chat/jinja/filters.ts";
import { fromJsonText } from "../../../engine/chat/jinja/from-json.ts";
import { compileTemplate } from "../../../engine/chat/jinja/template.ts";
import { TemplateError } from "../../../engine/chat/jinja/template-error.ts";
import { plain, toSpans } from "../../../engine/chat/jinja/text.ts";
import { llamaSource } from "../../../ffi/build/llama-cpp.ts";
import { FUZZING, fuzz } from "../../support/fuzz.ts";

const VARIABLES = JSON.stringify({
  messages: [
    { role: "user", content: "Hi 🙂" },
    { role: "assistant", content: "", tool_calls: [{ function: { name: "f", arguments: { a: [1.5, null] } } }] },
  ],
  tools: [{ type: "function", function: { name: "f", description: "F.", parameters: { properties: {} } } }],
  add_generation_prompt: true,
});
const render = (source, variables = VARIABLES) => compileTemplate(source)(fromJsonText(variables));
const isRefusal = (error) => error instanceof TemplateError;

const SYNTAX_ERRORS = [
  ["a\n{% for m in messages %}\n{{ m }}", "line 2: {% for m in messages %} has no {% endfor %}"],
  [
    "{% if a %}\n{%- for m in b %}\n\n{% endif %}",
    "line 4: found {% endif %} where {%- for m in b %} of line 2 needs {% endfor %}",
  ],
  ["{% if a %}{% else %}\n{% else %}", "line 2: found {% else %} where {% if a %} of line 1 needs {% endif %}"],
  ["{# {% if #}\n{{ '%}\n' }}{% endif %}", "line 3: {% endif %} is outside any block that it could belong to"],
  ["{% set a %}x", "line 1: {% set a %} has no {% endset %}"],
  ["\n\n{{ a b }}", 'line 3: unexpected "b" in {{ a b }}'],
  ["{{ {'a': {'b': 1}} }}\n{% if %}{% endif %}", 'line 2: unexpected "%}" in {% if %}'],
  ["{% if a %}\n{% elif (a %}{% endif %}", 'line 2: unexpected "%}" in {% elif (a %}'],
  ["{% for a of b %}", "line 1: expected `in` keyword following loop variable in {% for a of b %}"],
  ["\n{% include 'x' %}", "line 2: unknown statement type: include in {% include 'x' %}"],
  ["{{ a ? b }}", "line 1: unexpected character: ? in {{ a ? b }}"],
  ["\n{{ 'a }}", "line 2: {{ 'a }} has no closing }}, or has an open quote"],
  ["{% set 1 = 2 %}", "line 1: only a name or a namespace's attribute can be set in {% set 1 = 2 %}"],
  ["{% filter 1 %}{% endfilter %}", "line 1: expected a filter's name in {% filter 1 %}"],
  [`\n{{ ${"(".repeat(50_000)} }}`, `line 2: too much nesting in {{ ${"(".repeat(57)}…`],
];

test("a syntax error says what is wrong, and on which line", () => {
  for (const [source, message] of SYNTAX_ERRORS) assert.throws(() => compileTemplate(source), { message });
});

const doubling = (start, twice, use) =>
  `{% set n = namespace(x=${start}, y=${start}) %}{% for _ in range(99) %}` +
  `{% set n.x = ${twice} %}{% set n.y = ${twice.replaceAll("x", "y")} %}{% endfor %}{{ ${use} }}`;

const RUNAWAYS = [
  ["{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", /recurses too deeply/],
  ["{% set a = [] %}{{ a.append(a) }}{{ a }}", /recurses too deeply/],
  ["{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", /steps/],
  ["{% for m in messages %}{% set _ = messages.append(m) %}{% endfor %}", /steps/],
  ["{{ 'a' * 10 ** 12 }}", /steps|longer/],
  ["{{ [1] | tojson(indent=10 ** 12) }}", /steps|longer/],
  [doubling("'a'", "n.x ~ n.x", "1"), /longer/],
  [doubling("[1]", "n.x + n.x", "1"), /longer/],
  [doubling("1", "[n.x, n.x]", "n.x"), /steps/],
  [doubling("1", "[n.x, n.x]", "n.x == n.y"), /steps/],
  ["{{ 'x' | from_json }}", /from_json/],
];

test("a template that runs away is stopped", FUZZING, () => {
  for (const [source, message] of RUNAWAYS) {
    assert.throws(
      () => render(source),
      (error) => isRefusal(error) && message.test(error.message),
      source,
    );
  }
  assert.deepEqual(toSpans(render(doubling("''", "n.x ~ n.x", "n.x"))), []);
});

test("the limits grow with the request", FUZZING, () => {
  const long = JSON.stringify({ text: "\n".repeat(1e6) });
  assert.equal(plain(render("{{ text ~ text | tojson }}", long)).length, 3e6 + 2);
  const pairs = "{% for a in list %}{% for b in list %}{% endfor %}{% endfor %}done";
  assert.equal(plain(render(pairs, JSON.stringify({ list: Array(1200).fill(0) }))), "done");
});

const WORDS = [
  ..."{{ }} {% %} {# #} {%- -%} ( ) [ ] { } , . : | = ' \" \\ * ** // % ~ + - == [::-1] .0 \n".split(" "),
  ..."if else elif endif for endfor in not is set endset macro endmacro call endcall filter break none".split(" "),
  ..."messages tools loop range namespace dict caller append pop split replace format strip join items".split(" "),
  ...[...FILTERS.keys()].flatMap((name) => [name, `|${name}`, `|${name}(-1)`, `|${name}(messages, 'a')`]),
];

/** A fault of syntax has a line, unless it lies in the depth of the whole. */
function compileAndRender(source) {
  let template = null;
  try {
    template = compileTemplate(source);
  } catch (error) {
    assert.match(error.message, /^line \d+: |^its blocks are nested too deeply$/);
    throw error;
  }
  toSpans(template(fromJsonText(VARIABLES)));
}

test("mutants of small templates", FUZZING, () => {
  const samples = [
    "{% for m in messages if m.role != 'x' %}{{ loop.index ~ m['content'][1:] | trim }}{% else %}-{% endfor %}",
    "{% macro m(a, b=2) %}{{ a * b }}{{ caller() if caller }}{% endmacro %}{% call m('x', b=3) %}!{% endcall %}",
    "{% set n = namespace(a=[1, 2.5]) %}{% set n.a = n.a + range(3) %}{{ n.a | sort | join(', ') | indent(2) }}",
    "{{ tools | map(attribute='function.name') | list | tojson(indent=2) }}{{ dict(a=-7 // 2, **{'b': 2 ** 3}) }}",
    "{% set t %}a-b{% endset %}{% filter upper %}{{ '{}'.format(t.split('-', 1)).replace('a', t) }}{% endfilter %}",
    "{% if tools is defined and not 1 > 2 %}{{ '[1]' | from_json }}{% elif 'a' in 'b' %}{# c #}{% endif %}",
  ];
  fuzz({ samples, words: WORDS, count: 1500, parse: compileAndRender, isRefusal });
});

test("mutants of published templates", FUZZING, () => {
  const folder = join(llamaSource(), "models/templates");
  const names = readdirSync(folder).filter((name) => name.endsWith(".jinja"));
  const samples = names.sort().map((name) => readFileSync(join(folder, name), "utf8"));
  fuzz({ samples, words: WORDS, count: 100, parse: compileAndRender, isRefusal });
});

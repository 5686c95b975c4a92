// The Jinja evaluator against Python's semantics.

import assert from "node:assert/strict";
import { it } from "node:test";
import fc from "fast-check";
import { fromJsonText } from "../../../engine/chat/jinja/from-json.ts";
import { compileTemplate } from "../../../engine/chat/jinja/template.ts";
import { plain, toSpans } from "../../../engine/chat/jinja/text.ts";
import { needsPython } from "../../support/needs.ts";
import { renderInPython } from "./conversations.ts";
import { runs, SLOW } from "./support.ts";

const VARIABLES = String.raw`{"d": {"items": 1, "b": [1.0, null, true], "10": "it's", "2": 1e-7}, "s": " a🙂 b\u0085", "big": 12345678901234567890,
  "rows": [{"n": "b", "k": 2}, {"n": "A", "k": 1}, {"n": "c"}]}`;
const render = (source, variables = VARIABLES) => compileTemplate(source)(fromJsonText(variables));

const CASES = [
  ["{{ d }} {{ big }}", `{'items': 1, 'b': [1.0, None, True], '10': "it's", '2': 1e-07} 12345678901234567890`],
  ["{{ d | tojson }}", `{"items": 1, "b": [1.0, null, true], "10": "it's", "2": 1e-07}`],
  [
    "{{ {'b': [], 'a': ['é']} | tojson(indent=1, sort_keys=true, ensure_ascii=true) }}",
    '{\n "a": [\n  "\\u00e9"\n ],\n "b": []\n}',
  ],
  ["{{ [1, 2] | tojson(separators=(',', ':')) }}", "[1,2]"],
  ["{% for k, v in d.items() %}{{ k }},{% endfor %}{{ d['items'] }}", "items,b,10,2,1"],
  ["{% for x in absent %}x{% else %}none{% endfor %}{{ absent }}{{ absent | length }}", "none0"],
  ["{{ {1: 'one'}[1] }} {{ d.get('x') }} {{ d.get('x', 2) }} {{ 'b' in d }}", "one None 2 True"],
  ["[{{ s | trim }}] {{ s | length }} {{ s[2] }} {{ s[:3] }} {{ s.split() }}", "[a🙂 b] 6 🙂  a🙂 ['a🙂', 'b']"],
  ["{{ 'a-b-c'.split('-', 1) }} {{ 'aXa'.replace('a', '$&') }} {{ 'xxaxx'.rstrip('x') }}", "['a', 'b-c'] $&X$& xxa"],
  ["{{ [1, 2, 3, 4][::-1] }} {{ [1, 2, 3, 4][2::-2] }} {{ [1, 2, 3][-2:] }}", "[4, 3, 2, 1] [3, 1] [2, 3]"],
  ["{{ -7 // 2 }} {{ -7 % 2 }} {{ 4 / 2 }} {{ 'ab' * 2 }} {{ 1 == 1.0 }} {{ '3' | int + 1 }}", "-4 1 2.0 abab True 4"],
  ["{{ rows | selectattr('k', 'defined') | sort(attribute='n') | map(attribute='n') | join('+') }}", "A+b"],
  ["{{ rows | map(attribute='n') | reject('equalto', 'c') | map('upper') | list }}", "['B', 'A']"],
  [
    "{{ '' | default('a') }}{{ '' | default('b', true) }}{{ absent | default('c') }}{{ none | default('d') }}",
    "bcNone",
  ],
  [
    "{{ 'a\\n\\nb' | indent(2) }} {{ '{}<{x}>{{}}'.format(1, x='y') }} {{ 'oNe two' | title }}",
    "a\n\n  b 1<y>{} One Two",
  ],
  ["{% set x = 1 %}{% for i in range(3) %}{{ x }}{% set x = 5 %}{% endfor %}{{ x }}", "1111"],
  [
    "{% set n = namespace(t=0) %}{% for i in range(9) if i is odd %}{% if i > 5 %}{% break %}{% endif %}{% set n.t = n.t + loop.index %}{% endfor %}{{ n.t }}",
    "6",
  ],
  ["{% for i in [1, 2] %}{{ loop.previtem }}{{ loop.nextitem }}{{ loop.last }}{% endfor %}", "2False1True"],
  [
    "{% macro m(a, b=2) %}{{ a }}{{ b }}{{ caller() if caller }}{% endmacro %}{{ m(1) }}{% call m(3, b=4) %}!{% endcall %}",
    "1234!",
  ],
  [
    "{% set q = [] %}{% set _ = q.append(1) %}{% set t %}{{ q.pop(0) }}{% endset %}{% filter upper %}a{{ t }}{% endfilter %}",
    "A1",
  ],
];

it("evaluates as Python does", () => {
  for (const [source, expected] of CASES) assert.equal(plain(render(source)), expected, source);
});

it("agrees with Jinja2 on those cases, and on printing any JSON", { ...SLOW, skip: needsPython() }, () => {
  const values = fc.sample(fc.json({ stringUnit: fc.constantFrom(..."a1'\"\\\n\x00\x7f\xa0é\u2028🙂") }), runs(200));
  const jobs = [
    ...CASES.map(([source]) => [source, VARIABLES]),
    ...values.map((json) => ["{{ v }} {{ v | tojson(indent=2) }}", `{"v": ${json}}`]),
  ];
  assert.deepEqual(
    jobs.map((job) => plain(render(...job))),
    renderInPython(jobs),
  );
});

it("trusts the template's characters and no others, through every operation", () => {
  const marked = (source) =>
    toSpans(render(source, '{"u": " <u> "}'))
      .map(({ text, trusted }) => (trusted ? text : `«${text}»`))
      .join("");
  assert.equal(marked("{{ ('<a>' + u) | trim }}<b>"), "<a>« <u>»<b>");
  assert.equal(marked("{{ ('<a>|' ~ u ~ '|<b>').split('|')[1:] | join('<c>') }}"), "« <u> »<c><b>");
  assert.equal(marked("{{ u.replace('u', '<a>') }}"), "« <»<a>«> »");
  assert.equal(marked("{% macro m(x) %}<a>{{ x }}{% endmacro %}{{ m(u)[1:-1] | upper }}"), "A>« <U>»");
  assert.equal(marked("{{ '<{}>'.format(u) }}{{ ['<a>'] | tojson }}"), '<« <u> »>«["<a>"]»');
});

it("bounds a range, and keeps JavaScript's own properties out of reach", () => {
  assert.throws(() => render("{{ range(1000000) }}"), /at most/);
  assert.equal(plain(render("{{ d.constructor }}{{ s.length }}{{ rows.__proto__ }}{{ toString }}")), "");
});

// The entry of the Jinja evaluator: compiles a template, and provides its global functions.

import { parse, tokenize } from "@huggingface/jinja";
import { toPlain } from "./print.ts";
import { compileCapture } from "./statements.ts";
import type { Text } from "./text.ts";
import type { Statement } from "./tree.ts";
import { type Callable, type Dict, Namespace, toNumber } from "./value.ts";

/** A template's own `raise_exception`, as opposed to an error in evaluating it. */
export class RaisedException extends Error {}

/** Renders a template. A `raise_exception` whose message matches `waived` is ignored. */
export type Template = (variables: Dict, waived?: RegExp) => Text;

/**
 * Compiles Jinja as Transformers configures it. The package parses, and this folder evaluates: the package's own
 * interpreter cannot say which characters came from the request, and prints values as JavaScript would.
 */
export function compileTemplate(source: string): Template {
  const tokens = tokenize(source, { lstrip_blocks: true, trim_blocks: true });
  const run = compileCapture(parse(tokens).body as Statement[]);
  return (variables, waived) => {
    const raise: Callable = ([message]) => {
      if (waived?.test(toPlain(message))) return "";
      throw new RaisedException(toPlain(message));
    };
    return run({ variables, parent: { variables: new Map([...GLOBALS, ["raise_exception", raise]]) } });
  };
}

/** The limit of Jinja's sandbox. */
const MAX_RANGE = 100_000;

const dict = ([base]: Parameters<Callable>[0], named: Dict): Dict =>
  base instanceof Map ? new Map([...base, ...named]) : named;

const GLOBALS = Object.entries<Callable>({
  dict,
  namespace: (positional, named) => new Namespace(dict(positional, named)),
  range(positional) {
    const [start = 0, stop = 0, step = 1] = (positional.length === 1 ? [0, ...positional] : positional).map(toNumber);
    const length = Math.ceil((stop - start) / step);
    if (length > MAX_RANGE) throw new RangeError(`a range may have at most ${MAX_RANGE} items`);
    const numbers: number[] = [];
    for (let index = 0; index < length; index++) numbers.push(start + index * step);
    return numbers;
  },
  strftime_now: ([format]) => formatTime(new Date(), toPlain(format)),
});

const MONTHS = "January February March April May June July August September October November December".split(" ");
const DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

function formatTime(now: Date, format: string): string {
  const fields: Record<string, number | string | undefined> = {
    Y: now.getFullYear(),
    y: now.getFullYear() % 100,
    m: now.getMonth() + 1,
    d: now.getDate(),
    H: now.getHours(),
    M: now.getMinutes(),
    S: now.getSeconds(),
    B: MONTHS[now.getMonth()],
    b: MONTHS[now.getMonth()]?.slice(0, 3),
    A: DAYS[now.getDay()],
    a: DAYS[now.getDay()]?.slice(0, 3),
    "%": "%",
  };
  return format.replace(/%(-?)(.)/g, (whole, unpadded: string, letter: string) => {
    const field = fields[letter] ?? whole;
    return typeof field === "number" ? String(field).padStart(unpadded ? 0 : 2, "0") : field;
  });
}

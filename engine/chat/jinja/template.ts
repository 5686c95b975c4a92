// The entry of the Jinja evaluator: compiles a template, and provides its global functions.

import { parse, tokenize } from "@huggingface/jinja";
import { type InputSize, spend, withBudget } from "./budget.ts";
import { findFault, type Tokens } from "./find-fault.ts";
import { toPlain } from "./print.ts";
import { compileCapture } from "./statements.ts";
import { isStackOverflow, TemplateError } from "./template-error.ts";
import { isText, plain, type Text } from "./text.ts";
import type { Statement } from "./tree.ts";
import { type Callable, type Dict, type Key, Namespace, toNumber, type Value } from "./value.ts";

/** A template's own `raise_exception`, as opposed to an error in evaluating it. */
export class RaisedException extends TemplateError {}

/** Renders a template. A `raise_exception` whose message matches `waived` is ignored. */
export type Template = (variables: Dict, waived?: RegExp) => Text;

/**
 * Compiles Jinja as Transformers configures it. The package parses, and this folder evaluates: the package's own
 * interpreter cannot say which characters came from the request, and prints values as JavaScript would.
 */
export function compileTemplate(source: string): Template {
  const run = compileSource(source);
  return (variables, waived) => {
    const raise: Callable = ([message]) => {
      if (waived?.test(toPlain(message))) return "";
      throw new RaisedException(toPlain(message));
    };
    const scope = { variables, parent: { variables: new Map([...GLOBALS, ["raise_exception", raise]]) } };
    try {
      return withBudget(sizeOf(variables), () => run(scope));
    } catch (error) {
      throw isStackOverflow(error) ? new TemplateError("it recurses too deeply") : error;
    }
  };
}

function compileSource(source: string): ReturnType<typeof compileCapture> {
  const compile = (tokens: Tokens) => compileCapture(parse(tokens).body as Statement[]);
  try {
    return compile(tokenize(source, { lstrip_blocks: true, trim_blocks: true }));
  } catch (error) {
    const unplaced = isStackOverflow(error) ? "its blocks are nested too deeply" : (error as Error).message;
    throw new TemplateError(findFault(source, compile) ?? unplaced, { cause: error });
  }
}

function sizeOf(variables: Dict): InputSize {
  let [values, characters] = [0, 0];
  const visit = (value: Value, key: Key): void => {
    values++;
    characters += (isText(value) ? plain(value).length : 0) + (typeof key === "string" ? key.length : 0);
    if (value instanceof Map || Array.isArray(value)) value.forEach(visit);
  };
  variables.forEach(visit);
  return { values, characters };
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
    if (length > MAX_RANGE) throw new TemplateError(`a range may have at most ${MAX_RANGE} items`);
    if (length > 0) spend(length);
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

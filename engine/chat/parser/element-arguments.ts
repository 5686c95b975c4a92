// Parses arguments that are nested XML elements into JSON, typing each value by the tool's schema.

import { accepts, kindOf, type Shape, shapeUnderKey, unfold } from "../../grammar/shape.ts";
import type { Input, Reader } from "./input.ts";
import { decode, type Output } from "./output.ts";
import { readRawText } from "./raw-text.ts";
import { TypedValue } from "./typed-value.ts";

/** An element that holds others. */
interface Container {
  readonly shape: Shape;
  readonly isArray: boolean;
  count: number;
}

const allows = ({ options }: Shape, kind: string): boolean => options.some((option) => kindOf(option) === kind);

/** Reads from just after a `prefix` to just after the one before the call's tail. Says whether that came. */
export function* readElementArguments(input: Input, output: Output, prefix: string, shape: Shape): Reader<boolean> {
  const open: Container[] = [{ shape, isArray: false, count: 0 }];
  output.json("{");
  for (let parent = open.at(-1); parent; parent = open.at(-1)) {
    if (yield* input.sees("</")) {
      output.json(parent.isArray ? "]" : "}");
      open.pop();
      if (open.length === 0) return true;
    } else {
      const name: number[] = [];
      if (!(yield* input.take("<"))) return false;
      if (!(yield* readRawText(input, ">", (unit) => name.push(...input.bytesOf(unit))))) return false;
      const inner = shapeIn(parent, decode(name));
      output.json(`${parent.count++ > 0 ? ", " : ""}${parent.isArray ? "" : `${JSON.stringify(decode(name))}: `}`);
      if (!(yield* input.take(prefix))) {
        if (yield* input.isCutIn(prefix)) return false;
        const isString = inner.options.length > 0 && inner.options.every((option) => kindOf(option) === "string");
        const value = new TypedValue(
          input.vocabulary,
          output,
          isString ? "string" : allows(inner, "string") ? inner : "json",
        );
        if (!(yield* readRawText(input, prefix, (unit) => value.add(input.bytesOf(unit))))) return false;
        value.close();
      } else if (yield* input.sees("</")) {
        output.json(emptyValue(inner));
      } else {
        if (yield* input.isCutIn("<item>")) return false;
        const isArray = (yield* input.sees("<item>")) && (allows(inner, "array") || !allows(inner, "object"));
        output.json(isArray ? "[" : "{");
        open.push({ shape: inner, isArray, count: 0 });
        continue;
      }
    }
    // A closing tag closes the open element, whatever name it gives.
    if (!(yield* readRawText(input, ">", () => {})) || !(yield* input.take(prefix))) return false;
  }
  return true;
}

function shapeIn({ shape, isArray, count }: Container, key: string): Shape {
  const options = shape.options.map(unfold).flatMap((option) => {
    if (isArray) return option.kind === "array" ? (option.prefix[count] ?? option.items).options : [];
    return option.kind === "object" ? shapeUnderKey(option, key, () => true).options : [];
  });
  return { options };
}

/** The template writes all of these as an empty element. */
const emptyValue = (shape: Shape): string =>
  ['""', "[]", "{}", "null"].find((json) =>
    accepts(shape, JSON.parse(json), () => json !== '""' || shape.options.length === 1),
  ) ?? '""';

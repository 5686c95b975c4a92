// What the parser needs to know of a tool's schema.

import { isInhabited, kindOf, type Shape, unfold } from "../../grammar/shape.ts";
import type { CallableTool, ValueTyping } from "../parser/setup.ts";
import type { ArgumentSyntax } from "../syntax.ts";
import { unclosedKeys } from "./tagged-rule.ts";

export function callableTool(name: string, shape: Shape, isEnforced: boolean, syntax: ArgumentSyntax): CallableTool {
  const tool = isEnforced ? { name, shape } : { name };
  if (syntax.kind === "elements") return { ...tool, elements: shape };
  if (syntax.kind !== "tagged") return tool;
  return { ...tool, ...typingsOf(shape), mayBeUnclosed: isEnforced ? unclosedKeys(shape) : undefined };
}

function typingsOf(shape: Shape): Omit<CallableTool, "name"> {
  const objects = shape.options.map(unfold).filter((option) => option.kind === "object");
  const keys = new Set(objects.flatMap(({ properties }) => [...properties.keys()]));
  const typingUnder = (key: string): ValueTyping =>
    typingOf(objects.flatMap(({ properties }) => properties.get(key) ?? []));
  return {
    typings: new Map([...keys].map((key) => [key, typingUnder(key)])),
    otherKeys: typingOf(objects.flatMap(({ others }) => others.map(({ value }) => value))),
  };
}

function typingOf(shapes: readonly Shape[]): ValueTyping {
  const options = shapes.filter(isInhabited).flatMap((shape) => shape.options);
  const strings = options.filter((option) => kindOf(option) === "string");
  return strings.length === 0 ? "json" : strings.length === options.length ? "string" : { options };
}

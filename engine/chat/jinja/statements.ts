// Compiles Jinja statements into closures.

import { spend } from "./budget.ts";
import { compileCall, compileExpression, compileFilter, type Evaluate, type Scope } from "./expressions.ts";
import { toText } from "./print.ts";
import { TemplateError } from "./template-error.ts";
import { concat, type Text } from "./text.ts";
import type { Expression, For, Parameter, Statement } from "./tree.ts";
import { isTrue, Loop, Namespace, toList, type Value } from "./value.ts";

type Jump = "Break" | "Continue" | undefined;
type Run = (scope: Scope, output: Text[]) => Jump;
type Assign = (scope: Scope, value: Value) => void;

const inside = (parent: Scope): Scope => ({ variables: new Map(), parent });

/** Compiles statements into a function that gives what they print. */
export function compileCapture(nodes: readonly Statement[]): (scope: Scope) => Text {
  const run = compileBlock(nodes);
  return (scope) => {
    const output: Text[] = [];
    run(inside(scope), output);
    return concat(output);
  };
}

function compileBlock(nodes: readonly Statement[]): Run {
  const steps = nodes.filter((node) => node.type !== "Comment").map(compileStatement);
  if (steps.length <= 1) return steps[0] ?? (() => undefined);
  return (scope, output) => {
    for (const step of steps) {
      const jump = step(scope, output);
      if (jump) return jump;
    }
    return undefined;
  };
}

function compileStatement(node: Statement): Run {
  switch (node.type) {
    case "Comment":
      return () => undefined;
    case "Break":
      return () => "Break";
    case "Continue":
      return () => "Continue";
    case "If": {
      const test = compileExpression(node.test);
      const body = compileBlock(node.body);
      const alternate = compileBlock(node.alternate);
      return (scope, output) => (isTrue(test(scope)) ? body(scope, output) : alternate(scope, output));
    }
    case "For":
      return compileFor(node);
    case "Set":
      return assigning(node.assignee, node.value ? compileExpression(node.value) : compileCapture(node.body));
    case "Macro":
      return assigning(node.name, compileMacro(node.args, node.body));
    case "CallStatement":
      return printing(compileCall(node.call, compileMacro(node.callerArgs ?? [], node.body)));
    case "FilterStatement":
      return printing(compileFilter(node.filter, compileCapture(node.body)));
    default:
      return printing(compileExpression(node));
  }
}

function printing(evaluate: Evaluate): Run {
  return (scope, output) => void output.push(toText(evaluate(scope)));
}

function assigning(target: Expression, evaluate: Evaluate): Run {
  const assign = compileTarget(target);
  return (scope) => void assign(scope, evaluate(scope));
}

function compileTarget(node: Expression): Assign {
  if (node.type === "Identifier") return (scope, value) => scope.variables.set(node.value, value);
  if (node.type === "TupleLiteral") {
    const targets = node.value.map(compileTarget);
    return (scope, value) => {
      for (const [index, assign] of targets.entries()) assign(scope, toList(value)[index]);
    };
  }
  if (node.type !== "MemberExpression" || node.property.type !== "Identifier") {
    throw new TemplateError("only a name or a namespace's attribute can be set");
  }
  const owner = compileExpression(node.object);
  const name = node.property.value;
  return (scope, value) => {
    const namespace = owner(scope);
    if (!(namespace instanceof Namespace)) throw new TemplateError(`cannot set ${name} on what is no namespace`);
    namespace.fields.set(name, value);
  };
}

function compileFor(node: For): Run {
  const { iterable } = node;
  const source = compileExpression(iterable.type === "SelectExpression" ? iterable.lhs : iterable);
  const condition = iterable.type === "SelectExpression" ? compileExpression(iterable.test) : undefined;
  const assign = compileTarget(node.loopvar);
  const body = compileBlock(node.body);
  const otherwise = compileBlock(node.defaultBlock);
  const ownVariables = 1 + (node.loopvar.type === "TupleLiteral" ? node.loopvar.value.length : 1);
  return (outer, output) => {
    let scope = inside(outer);
    const passes = (entry: Value): boolean => {
      spend(1);
      assign(scope, entry);
      return isTrue(condition?.(scope));
    };
    const items = toList(source(outer));
    const loop = new Loop(condition ? items.filter(passes) : items);
    if (loop.items.length === 0) return otherwise(inside(outer), output);
    scope.variables.set("loop", loop);
    for (; loop.index < loop.items.length; loop.index++) {
      spend(1);
      // What one pass sets is gone in the next. Most passes set nothing, and can share a scope.
      if (scope.variables.size > ownVariables) scope = { variables: new Map([["loop", loop]]), parent: outer };
      assign(scope, loop.items[loop.index]);
      if (body(scope, output) === "Break") break;
    }
    return undefined;
  };
}

function compileMacro(parameters: readonly Parameter[], nodes: readonly Statement[]): Evaluate {
  const body = compileCapture(nodes);
  const slots = parameters.map((parameter) =>
    parameter.type === "Identifier"
      ? { name: parameter.value, fallback: undefined }
      : { name: parameter.key.value, fallback: compileExpression(parameter.value) },
  );
  return (home) => (positional, named) => {
    spend(1);
    const scope: Scope = { variables: named, parent: home };
    for (const [index, { name, fallback }] of slots.entries()) {
      if (!named.has(name)) named.set(name, index < positional.length ? positional[index] : fallback?.(scope));
    }
    return body(scope);
  };
}

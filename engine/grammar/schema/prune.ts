// Removes the parts of a shape that no value can satisfy, and tells whether two options overlap.

import { accepts, isInhabited, kindOf, type Matches, type Option, type Shape, shapeUnderKey } from "../shape.ts";
import type { WorkBudget } from "../work.ts";

/** The shapes that every value of an option must hold a value of. */
function needs(option: Option): Shape[] {
  if (option.kind === "array") {
    return [...option.prefix.slice(0, option.least), ...(option.least > option.prefix.length ? [option.items] : [])];
  }
  return option.kind === "object" ? [...option.required].flatMap((key) => option.properties.get(key) ?? []) : [];
}

function canBuild(option: Option, built: ReadonlySet<Shape>): boolean {
  if (!needs(option).every((shape) => built.has(shape))) return false;
  if (option.kind !== "object" || option.least <= option.required.size) return true;
  const others = option.names && !built.has(option.names) ? [] : option.others.map(({ value }) => value);
  return [...option.properties.values(), ...others].some((shape) => built.has(shape));
}

/**
 * Removes the options that no finite value fits, so that a grammar has no dead end and no endless recursion.
 * Gives the shapes on the way from `root` to the cause, if that leaves `root` empty.
 */
export function prune(root: Shape, shapes: readonly Shape[], work: WorkBudget): Shape[] {
  const built = new Set<Shape>();
  for (let pending = shapes.toReversed(), before = -1; built.size > before; ) {
    before = built.size;
    work.spend(pending.length);
    pending = pending.filter((shape) => !(shape.options.some((option) => canBuild(option, built)) && built.add(shape)));
  }
  const trail: Shape[] = [];
  for (let shape: Shape | undefined = root; shape && !built.has(shape) && !trail.includes(shape); ) {
    trail.push(shape);
    shape = shape.options.flatMap(needs).find((needed) => !built.has(needed));
  }
  for (const shape of shapes) shape.options = shape.options.filter((option) => canBuild(option, built));
  return trail;
}

/** Whether it is plain that no value fits both options. `depth` bounds the look into recursive shapes. */
export function areDisjoint(a: Option, b: Option, matches: Matches, work: WorkBudget, depth = 3): boolean {
  work.spend(1);
  if (kindOf(a) !== kindOf(b)) return true;
  if (a.kind === "constant") return !accepts({ options: [b] }, a.value, matches);
  if (b.kind === "constant") return !accepts({ options: [a] }, b.value, matches);
  if (a.kind === "number" || b.kind === "number") return isBelow(a, b) || isBelow(b, a);
  if (a.most < b.least || b.most < a.least) return true;
  const apart = (left: Shape, right: Shape): boolean =>
    !isInhabited(left) ||
    !isInhabited(right) ||
    (depth > 0 && left.options.every((x) => right.options.every((y) => areDisjoint(x, y, matches, work, depth - 1))));
  if (a.kind === "array" && b.kind === "array") {
    return Math.max(a.least, b.least) > 0 && apart(a.prefix[0] ?? a.items, b.prefix[0] ?? b.items);
  }
  if (a.kind !== "object" || b.kind !== "object") return false;
  return [...a.required.union(b.required)].some((key) =>
    apart(shapeUnderKey(a, key, matches), shapeUnderKey(b, key, matches)),
  );
}

function isBelow(a: Option, b: Option): boolean {
  if (a.kind !== "number" || b.kind !== "number") return false;
  const { maximum = Infinity, exclusiveMaximum = Infinity } = a;
  const { minimum = -Infinity, exclusiveMinimum = -Infinity } = b;
  return maximum < minimum || maximum <= exclusiveMinimum || exclusiveMaximum <= Math.max(minimum, exclusiveMinimum);
}

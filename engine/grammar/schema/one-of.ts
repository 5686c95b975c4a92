// Finds the `oneOf` that a grammar cannot enforce. It can only take one for `anyOf`, the same if no branches overlap.

import { distinctConstants } from "../constants.ts";
import type { Matches, Option } from "../shape.ts";
import type { WorkBudget } from "../work.ts";
import type { Alternative } from "./alternatives.ts";
import type { Schema } from "./keywords.ts";
import { areDisjoint } from "./prune.ts";

/** The schemas with a `oneOf` of which one value might fit two branches. One may be given more than once. */
export function* overlappingOneOfs(
  parts: readonly (Pick<Alternative, "branches"> & { readonly options: readonly Option[] })[],
  matches: Matches,
  work: WorkBudget,
): Generator<Schema> {
  const branching = parts.filter(({ branches }) => branches.length > 0);
  const options = branching.flatMap((part) => part.options);
  // An enum with titles is written so, and can be too long to compare pair by pair.
  if (distinctConstants(options).length === options.length) return;
  for (const [index, a] of branching.entries()) {
    for (const b of branching.slice(index + 1)) {
      const taken = new Map(b.branches);
      const [owner] = a.branches.find(([schema, branch]) => (taken.get(schema) ?? branch) !== branch) ?? [];
      if (owner && !a.options.every((x) => b.options.every((y) => areDisjoint(x, y, matches, work)))) yield owner;
    }
  }
}

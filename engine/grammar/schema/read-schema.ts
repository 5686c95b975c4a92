// The entry of this folder: reads a JSON schema into a shape.

import type { Json } from "../../../common/json.ts";
import { ConstraintError } from "../constraint-error.ts";
import { LIMITS } from "../limits.ts";
import { accepts, canonical, isInhabited, type Option, type Shape } from "../shape.ts";
import { TooManyChecks, type WorkBudget } from "../work.ts";
import { type Alternative, alternativesOf, constantsOf, typesOf } from "./alternatives.ts";
import { arrayOption, closeOffKeys, objectOption } from "./container-options.ts";
import { assertionsOf, type Schema } from "./keywords.ts";
import { areDisjoint, prune } from "./prune.ts";
import { numberOption, stringOption } from "./scalar-options.ts";
import type { Conflict, Rigor, SchemaContext } from "./schema-context.ts";
import { isObject, SchemaDocument } from "./schema-document.ts";

/** A shape while it is being worked out. */
interface PendingShape {
  readonly shape: Shape;
  readonly schemas: readonly Json[];
  readonly depth: number;
  readonly parts: Part[];
  /** Why it has no options, if it has none. */
  reason?: string;
}

interface Part {
  readonly alternative: Alternative;
  readonly options: Option[];
  /** The values of `enum` and `const`, which are held against `options` once all shapes are known. */
  constants?: readonly Json[];
}

const optionsOfPart = ({ options, constants }: Part): Option[] =>
  constants?.map((value) => ({ kind: "constant", value })) ?? options;

/** Works out what a JSON Schema allows, among the values that `within` allows. Throws a ConstraintError. */
export function readSchema(schema: Json, rigor: Rigor, work: WorkBudget, within: Json = true): Shape {
  if (typeof schema !== "boolean" && !isObject(schema)) throw new ConstraintError("a schema must be a JSON object");
  const document = new SchemaDocument(schema);
  try {
    return new SchemaReader(document, rigor, work).read(within);
  } catch (error) {
    if (rigor !== "loose" || !(error instanceof TooManyChecks)) throw error;
    return new SchemaReader(document, "types", work).read(within);
  }
}

class SchemaReader implements SchemaContext {
  /** One entry for each set of schemas that a value must meet, which is what closes a recursive schema's loop. */
  readonly #pending = new Map<string, PendingShape>();
  #depth = 0;

  constructor(
    private readonly document: SchemaDocument,
    readonly rigor: Rigor,
    readonly work: WorkBudget,
  ) {}

  read(within: Json): Shape {
    const root = this.shapeOf([this.document.root, within]);
    // A Map's iterator also visits what is added on the way, so this goes breadth first with no recursion.
    for (const pending of this.#pending.values()) this.#fill(pending);
    const all = [...this.#pending.values()];
    // Whether one constant fits can depend on whether another, inside it, does.
    const enums = all.filter(({ parts }) => parts.some(({ constants }) => constants));
    let hasChanged = true;
    while (hasChanged) hasChanged = enums.map((pending) => this.#narrowConstants(pending)).includes(true);
    for (const pending of all) this.#settleKeys(pending);
    const shapes = all.map(({ shape }) => shape);
    const cause = prune(root, shapes, this.work).at(-1);
    if (!isInhabited(root)) {
      const reason = all.find(({ shape }) => shape === cause)?.reason;
      throw new ConstraintError(
        `nothing satisfies the schema: ${reason ?? 'through "$ref", a value must hold itself without end'}`,
      );
    }
    if (this.rigor === "strict") for (const pending of all) this.#checkOneOf(pending);
    return root;
  }

  shapeOf(all: readonly (Json | undefined)[]): Shape {
    this.work.spend(1 + all.length);
    const targets = all.map((schema) => this.#target(schema));
    const schemas = targets.includes(false) ? [false] : [...new Set(targets.filter((schema) => schema !== true))];
    const key = schemas.map((schema) => (isObject(schema) ? this.document.serial(schema) : schema)).join();
    let pending = this.#pending.get(key);
    if (!pending) {
      if (this.#depth > LIMITS.depth) {
        throw new ConstraintError(`through "$ref", values are nested more than ${LIMITS.depth} levels deep`);
      }
      pending = { shape: { options: [] }, schemas, depth: this.#depth, parts: [] };
      this.#pending.set(key, pending);
    }
    return pending.shape;
  }

  cite(schemas: readonly Schema[], keyword: string): string {
    return this.document.cite(schemas.find((schema) => schema[keyword] !== undefined) ?? schemas[0] ?? {}, keyword);
  }

  cannotEnforce(schemas: readonly Schema[], keyword: string, reason?: string): void {
    if (this.rigor !== "strict") return;
    const why = reason ? `: ${reason}` : "";
    throw new ConstraintError(`${this.cite(schemas, keyword)} cannot be enforced${why}. Remove it, or turn strict off`);
  }

  /** Looks through a bare reference, so that all the uses of a definition share one shape. */
  #target(schema: Json | undefined): Json {
    if (!isObject(schema)) return schema !== false;
    const keywords = assertionsOf(schema);
    if (keywords.length === 1 && typeof schema.$ref === "string") return this.document.resolve(schema, schema.$ref);
    return keywords.length === 0 || schema;
  }

  #fill(pending: PendingShape): void {
    this.#depth = pending.depth + 1;
    const conflicts: string[] = [];
    for (const alternative of alternativesOf(this, this.document, pending.schemas)) {
      const { schemas } = alternative;
      const constants = constantsOf(schemas, this.work);
      const types = typesOf(schemas, constants !== undefined);
      if (types.length === 0) conflicts.push(`${this.cite(schemas, "type")} leaves no type that the value may have`);
      const found = types.flatMap((type) => this.#optionsOf(schemas, type));
      conflicts.push(...found.flatMap((option) => (option.kind === "conflict" ? option.reason : [])));
      const listing = schemas.some((schema) => schema.enum) ? "enum" : "const";
      if (constants) conflicts.push(`no value of ${this.cite(schemas, listing)} fits`);
      pending.parts.push({ alternative, constants, options: found.filter((option) => option.kind !== "conflict") });
    }
    if (pending.parts.length === 0)
      conflicts.push('a value is "required" where the schema is false or "anyOf" is empty');
    pending.reason = conflicts[0];
    pending.shape.options = pending.parts.flatMap(optionsOfPart);
  }

  #optionsOf(schemas: readonly Schema[], type: string): (Option | Conflict)[] {
    if (type === "null") return [{ kind: "constant", value: null }];
    if (type === "boolean") return [true, false].map((value) => ({ kind: "constant", value }));
    if (type === "integer" || type === "number") return [numberOption(this, schemas, type)];
    if (type === "string") return [stringOption(this, schemas)];
    return [type === "array" ? arrayOption(this, schemas) : objectOption(this, schemas)];
  }

  /** Drops the constants that break the keywords beside them, and says whether there were any. */
  #narrowConstants(pending: PendingShape): boolean {
    const before = pending.shape.options.length;
    for (const part of pending.parts) {
      this.work.spend(part.constants?.length ?? 0);
      part.constants = part.constants?.filter((value) => accepts(part, value, this.work.matches));
    }
    pending.shape.options = pending.parts.flatMap(optionsOfPart);
    return pending.shape.options.length < before;
  }

  #settleKeys(pending: PendingShape): void {
    for (const option of pending.shape.options) {
      if (option.kind !== "object") continue;
      if (option.least > option.required.size) pending.reason ??= 'no property can meet "minProperties"';
      const ruledOut = closeOffKeys(this, option);
      if (ruledOut !== undefined) pending.reason ??= `"propertyNames" rules out ${JSON.stringify(ruledOut)}`;
    }
  }

  /** A grammar can only take `oneOf` for `anyOf`, which is the same if no value fits two branches. */
  #checkOneOf({ parts }: PendingShape): void {
    const branching = parts
      .filter(({ alternative }) => alternative.branches.length > 0)
      .map((part) => ({ ...part, options: optionsOfPart(part) }));
    const options = branching.flatMap((part) => part.options);
    // An enum with titles is written so, and can be too long to compare pair by pair.
    const constants = new Set(options.flatMap((option) => (option.kind === "constant" ? canonical(option.value) : [])));
    if (constants.size === options.length) return;
    for (const [index, a] of branching.entries()) {
      for (const b of branching.slice(index + 1)) {
        const taken = new Map(b.alternative.branches);
        const [owner] =
          a.alternative.branches.find(([schema, branch]) => (taken.get(schema) ?? branch) !== branch) ?? [];
        if (!owner || a.options.every((x) => b.options.every((y) => areDisjoint(x, y, this.work.matches, this.work)))) {
          continue;
        }
        this.cannotEnforce([owner], "oneOf", 'a value could fit two of its branches, which "anyOf" would allow');
      }
    }
  }
}

// One reading of a JSON schema: works out the shape of each subschema, and removes what nothing fits.

import type { Json, JsonObject } from "../../../common/json.ts";
import { ConstraintError } from "../constraint-error.ts";
import { LIMITS } from "../limits.ts";
import { checkPropertyCount } from "../rules/members.ts";
import { accepts, type Constant, isInhabited, type Option, type Shape } from "../shape.ts";
import type { WorkBudget } from "../work.ts";
import { type Alternative, alternativesOf, constantsOf, typesOf } from "./alternatives.ts";
import { arrayOption, closeOffKeys, objectOption, settleUniqueItems } from "./container-options.ts";
import { assertionsOf, expectation, isEnforceable, type Schema } from "./keywords.ts";
import type { Mender } from "./mender.ts";
import { overlappingOneOfs } from "./one-of.ts";
import { prune } from "./prune.ts";
import { numberOption, stringOption } from "./scalar-options.ts";
import { type Conflict, conflict, type Rigor, type SchemaContext } from "./schema-context.ts";
import { isObject, type SchemaDocument } from "./schema-document.ts";

export interface ReadOptions {
  readonly rigor: Rigor;
  /** Whether a malformed keyword, a dangling reference or a contradiction is mended, and not refused. */
  readonly mends?: boolean;
  /** Whether the client has no way to turn strict off. */
  readonly staysStrict?: boolean;
  /** A second schema that every value must meet. */
  readonly within?: Json;
}

/** A shape while it is being worked out. */
interface PendingShape {
  readonly shape: Shape;
  readonly schemas: readonly Json[];
  readonly depth: number;
  readonly parts: Part[];
  /** Why it has no options, if it has none. */
  conflict?: Conflict;
}

interface Part {
  readonly alternative: Alternative;
  options: Option[];
  /** The values of `enum` and `const`, which are held against `options` once all shapes are known. */
  constants?: readonly Constant[];
}

const optionsOfPart = ({ options, constants }: Part): readonly Option[] => constants ?? options;
const schemasOf = ({ parts }: PendingShape): Schema[] => parts.flatMap(({ alternative }) => alternative.schemas);

/** The keywords by which a value must hold other values. */
const DEMANDS = ["required", "minItems", "minProperties"];

export class SchemaReader implements SchemaContext {
  /** One entry for each set of schemas that a value must meet, which is what closes a recursive schema's loop. */
  readonly #pending = new Map<string, PendingShape>();
  #depth = 0;
  readonly rigor: Rigor;
  /** The pointers of the keywords that cannot be enforced. */
  readonly dropped = new Set<string>();

  constructor(
    private readonly document: SchemaDocument,
    private readonly options: ReadOptions,
    readonly work: WorkBudget,
    private readonly mender?: Mender,
  ) {
    this.rigor = options.rigor;
  }

  /** Gives nothing if the mender has dropped a contradiction, so that the schema must be read again. */
  read(): Shape | undefined {
    const root = this.shapeOf([this.document.root, this.options.within]);
    // A Map's iterator also visits what is added on the way, so this goes breadth first with no recursion.
    for (const pending of this.#pending.values()) this.#fill(pending);
    const all = [...this.#pending.values()];
    // Whether one constant fits can depend on whether another, inside it, does.
    const enums = all.filter(({ parts }) => parts.some(({ constants }) => constants));
    let hasChanged = true;
    while (hasChanged) hasChanged = enums.map((pending) => this.#narrowConstants(pending)).includes(true);
    for (const pending of all) this.#settleContainers(pending);
    // A subschema that contradicts itself is a slip. Two that contradict each other may be how a branch is ruled out.
    const slips = all.filter(({ shape, schemas }) => schemas.length === 1 && !isInhabited(shape));
    if (slips.map((pending) => this.#dropConflict(pending)).includes(true)) return undefined;

    const byShape = new Map(all.map((pending) => [pending.shape, pending]));
    const trail = prune(root, [...byShape.keys()], this.work).flatMap((shape) => byShape.get(shape) ?? []);
    const cause = trail.at(-1);
    if (cause) {
      const dropDemands = (pending: PendingShape) => this.mender?.drop(schemasOf(pending), DEMANDS);
      if (this.#dropConflict(cause) || trail.toReversed().some(dropDemands)) return undefined;
      const reason = cause.conflict?.reason ?? 'through "$ref", a value must hold itself without end';
      throw new ConstraintError(`nothing satisfies the schema: ${reason}`);
    }
    for (const pending of all) this.#checkOneOf(pending);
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
    if (this.rigor === "strict") {
      const advice = this.options.staysStrict ? "Remove it" : "Remove it, or turn strict off";
      throw new ConstraintError(
        `${this.cite(schemas, keyword)} cannot be enforced${reason ? `: ${reason}` : ""}. ${advice}`,
      );
    }
    for (const schema of schemas)
      if ((schema[keyword] ?? null) !== null) this.dropped.add(this.document.pointer(schema, keyword));
  }

  without(schemas: readonly Schema[], keyword: string): Schema[] {
    return schemas.map((schema) => this.document.changed(schema, { [keyword]: null }));
  }

  checked(written: JsonObject): Schema {
    const schema = this.mender?.mended(written) ?? written;
    for (const keyword of assertionsOf(schema)) {
      const expected = expectation(schema, keyword);
      if (expected)
        this.broken(schema, keyword, `must be ${expected}, not ${JSON.stringify(schema[keyword]).slice(0, 80)}`);
      if (!isEnforceable(schema, keyword)) this.cannotEnforce([schema], keyword);
    }
    return schema;
  }

  broken(schema: Schema, keyword: string, problem: string): void {
    if (!this.mender) throw new ConstraintError(`${this.document.cite(schema, keyword)} ${problem}`);
    this.dropped.add(this.document.pointer(schema, keyword));
  }

  resolve(schema: Schema, reference: string): Json {
    const found = this.document.resolve(schema, reference);
    if ("target" in found) return found.target;
    this.broken(schema, "$ref", found.problem);
    return true;
  }

  /** Looks through a bare reference, so that all the uses of a definition share one shape. */
  #target(written: Json | undefined): Json {
    if (!isObject(written)) return written !== false;
    const schema: Schema = this.mender?.mended(written) ?? written;
    const keywords = assertionsOf(schema);
    if (keywords.length === 1 && typeof schema.$ref === "string") return this.resolve(schema, schema.$ref);
    return keywords.length === 0 || schema;
  }

  #fill(pending: PendingShape): void {
    this.#depth = pending.depth + 1;
    const conflicts: Conflict[] = [];
    for (const alternative of alternativesOf(this, pending.schemas)) {
      const { schemas } = alternative;
      const constants = constantsOf(schemas, this.work);
      const types = typesOf(schemas, constants !== undefined);
      if (types.length === 0)
        conflicts.push(conflict(`${this.cite(schemas, "type")} leaves no type that the value may have`, "type"));
      const found = types.flatMap((type) => this.#optionsOf(schemas, type, constants !== undefined));
      conflicts.push(...found.filter((option) => option.kind === "conflict"));
      const listing = schemas.some((schema) => schema.enum) ? "enum" : "const";
      if (constants) conflicts.push(conflict(`no value of ${this.cite(schemas, listing)} fits`, listing));
      pending.parts.push({ alternative, constants, options: found.filter((option) => option.kind !== "conflict") });
    }
    if (pending.parts.length === 0)
      conflicts.push(conflict('a value is "required" where the schema is false or "anyOf" is empty'));
    pending.conflict = conflicts[0];
    pending.shape.options = pending.parts.flatMap(optionsOfPart);
  }

  #optionsOf(schemas: readonly Schema[], type: string, hasConstants: boolean): (Option | Conflict)[] {
    if (type === "null") return [{ kind: "constant", value: null }];
    if (type === "boolean") return [true, false].map((value) => ({ kind: "constant", value }));
    if (type === "integer" || type === "number") return [numberOption(this, schemas, type, hasConstants)];
    if (type === "string") return [stringOption(this, schemas)];
    return [type === "array" ? arrayOption(this, schemas) : objectOption(this, schemas)];
  }

  /** Drops the constants that break the keywords beside them, and says whether there were any. */
  #narrowConstants(pending: PendingShape): boolean {
    const before = pending.shape.options.length;
    for (const part of pending.parts) {
      this.work.spend(part.constants?.length ?? 0);
      part.constants = part.constants?.filter(({ value }) => accepts(part, value, this.work.matches));
    }
    pending.shape.options = pending.parts.flatMap(optionsOfPart);
    return pending.shape.options.length < before;
  }

  /** Settles what an array or an object can hold, now that the shapes inside it are known. */
  #settleContainers(pending: PendingShape): void {
    for (const part of pending.parts.filter(({ constants }) => !constants)) {
      for (const option of part.options) {
        if (option.kind === "array" && option.isUnique) {
          const tooFew = settleUniqueItems(this, part.alternative.schemas, option);
          if (tooFew) part.options = part.options.filter((other) => other !== option);
          pending.conflict ??= tooFew;
        } else if (option.kind === "object") {
          // Writing the rules would refuse it too, but only once the other tools' rules are under way.
          if (this.mender && this.options.rigor === "loose") checkPropertyCount(option);
          if (option.least > option.required.size)
            pending.conflict ??= conflict('no property can meet "minProperties"', "minProperties");
          const ruledOut = closeOffKeys(this, option);
          if (ruledOut !== undefined)
            pending.conflict ??= conflict(`"propertyNames" rules out ${JSON.stringify(ruledOut)}`, "propertyNames");
        }
      }
    }
    pending.shape.options = pending.parts.flatMap(optionsOfPart);
  }

  #dropConflict(pending: PendingShape): boolean {
    return this.mender?.drop(schemasOf(pending), pending.conflict?.keywords ?? []) ?? false;
  }

  #checkOneOf(pending: PendingShape): void {
    const parts = pending.parts.map((part) => ({ ...part.alternative, options: optionsOfPart(part) }));
    const isStrict = this.rigor === "strict";
    // A loose schema is checked only to tell the client, which must not use up the work that its grammar needs.
    const work = isStrict ? this.work : this.work.spare;
    try {
      for (const owner of overlappingOneOfs(parts, isStrict ? work.matches : () => true, work)) {
        this.cannotEnforce([owner], "oneOf", 'a value could fit two of its branches, which "anyOf" would allow');
      }
    } catch (error) {
      if (isStrict || !(error instanceof ConstraintError)) throw error;
      this.cannotEnforce(schemasOf(pending), "oneOf");
    }
  }
}

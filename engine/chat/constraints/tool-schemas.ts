// Reads the schemas of a request's tools. Only a strict tool is ever refused for its schema.

import type { JsonObject } from "../../../common/json.ts";
import { ConstraintError } from "../../grammar/constraint-error.ts";
import type { CheckGrammar } from "../../grammar/lark.ts";
import { assertionsOf } from "../../grammar/schema/keywords.ts";
import { readSchema, type SchemaReading } from "../../grammar/schema/read-schema.ts";
import { typesMeant } from "../../grammar/schema/type-names.ts";
import type { Shape } from "../../grammar/shape.ts";
import { WorkBudget } from "../../grammar/work.ts";
import type { DroppedKeyword, Tool } from "../request.ts";

const OBJECT = { type: "object" };
const NO_ARGUMENTS = { type: "object", additionalProperties: false };

/** A tool that uses up the work budget must not cost the tools after it their schemas. This bounds the sum. */
const MOST_BUDGETS = 4;

export class ToolSchemas {
  /** The keywords left out of the schemas that were to be enforced. */
  readonly dropped: DroppedKeyword[] = [];
  readonly #anyArguments: Shape;
  /** Apart from `strictWork`, so that a loose tool cannot have a strict one or the output format refused. */
  #looseWork: WorkBudget;
  #budgets = 1;

  /** Without `keepsLoose`, no schema is enforced but a strict one. */
  constructor(
    private readonly strictWork: WorkBudget,
    private readonly checkGrammar: CheckGrammar,
    private readonly keepsLoose: boolean,
  ) {
    this.#looseWork = new WorkBudget(checkGrammar);
    this.#anyArguments = readSchema(OBJECT, { rigor: "types" }, strictWork).shape;
  }

  /** `shape` types a call's values, and `enforced` is what the grammar holds them to. Throws a ConstraintError. */
  read(tool: Tool, isEnforced: boolean): { shape: Shape; enforced: Shape } {
    const schema = schemaOf(tool);
    if (tool.strict) {
      const { shape } = readSchema(schema, { rigor: "strict", within: OBJECT }, this.strictWork);
      return { shape, enforced: shape };
    }
    const loose = isEnforced && this.keepsLoose ? this.#mended(schema, "loose") : undefined;
    if (isEnforced) for (const pointer of loose?.dropped ?? ["#"]) this.dropped.push({ tool: tool.name, pointer });
    const shape = (loose ?? this.#mended(schema, "types"))?.shape ?? this.#anyArguments;
    return { shape, enforced: loose?.shape ?? this.#anyArguments };
  }

  /** Gives nothing for a schema that is past a limit, or that no object can be made to fit. */
  #mended(schema: JsonObject, rigor: "loose" | "types"): SchemaReading | undefined {
    if (this.#looseWork.isSpent && this.#budgets++ < MOST_BUDGETS) this.#looseWork = new WorkBudget(this.checkGrammar);
    try {
      return readSchema(schema, { rigor, mends: true, within: OBJECT }, this.#looseWork);
    } catch (error) {
      if (error instanceof ConstraintError) return undefined;
      throw error;
    }
  }
}

/** A tool with no schema, or an empty list of properties, takes nothing, though its schema would allow anything. */
function schemaOf({ parameters = {}, strict }: Tool): JsonObject {
  const { type = "object", properties, required = [] } = parameters;
  const saysMore = assertionsOf(parameters).some((keyword) => !["type", "properties", "required"].includes(keyword));
  const listsNothing =
    JSON.stringify([strict ? [type] : typesMeant(type), properties, required]) === '[["object"],{},[]]';
  return Object.keys(parameters).length === 0 || (listsNothing && !saysMore) ? NO_ARGUMENTS : parameters;
}

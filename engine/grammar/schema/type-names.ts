// Reads the names that programming languages give to types, such as `float` or `List[str]`, as JSON Schema's.

import type { Json } from "../../../common/json.ts";

const NAMES = Object.entries({
  null: /^(?:null|none|nonetype|nil|undefined|void)$/,
  boolean: /^bool(?:ean)?$/,
  integer: /^(?:u?int(?:eger)?\d*|[iu]\d+|long|short|byte|bigint(?:eger)?)$/,
  number: /^(?:number|numeric|float\d*|f\d+|double|real|(?:big)?decimal)$/,
  string: /^(?:str(?:ing)?|text|char|date|time|datetime|uuid)$/,
  array: /^(?:array|(?:array)?list|tuple|(?:frozen|hash)?set|sequence|vec(?:tor)?)$/,
  object: /^(?:object|dict(?:ionary)?|(?:hash)?map|hashtable|mapping|record|struct)$/,
});

/** Longer than any type that is worth reading. */
const LONGEST = 200;

/** The types that a `type` keyword means, or undefined if any of it is unknown, as `any` or a class's name is. */
export function typesMeant(type: Json | undefined): string[] | undefined {
  const types = [type].flat().flatMap((name) => {
    if (name === null) return "null";
    return typeof name === "string" && name.length <= LONGEST ? typesIn(name.toLowerCase()) : undefined;
  });
  return types.length > 0 && types.every((name) => name !== undefined) ? [...new Set(types)] : undefined;
}

function typesIn(text: string): (string | undefined)[] {
  return alternativesIn(text).flatMap((name) => {
    // As in a Python docstring's `str, optional`, which says only that the argument may be left out.
    if (name === "optional") return [];
    if (name.endsWith("[]")) return "array";
    const [, outer = name, inner = ""] = /^(?:typing\.)?(\w+) ?[[<](.*)[\]>]$/.exec(name) ?? [];
    if (outer === "optional") return [...typesIn(inner), "null"];
    return outer === "union" ? typesIn(inner) : NAMES.find(([, names]) => names.test(outer))?.[0];
  });
}

/** Splits at each `|` or comma that is outside brackets. */
function alternativesIn(text: string): string[] {
  const names = [""];
  let depth = 0;
  for (const character of text) {
    depth += Number("[<".includes(character)) - Number("]>".includes(character));
    if (depth === 0 && "|,".includes(character)) names.push("");
    else names[names.length - 1] += character;
  }
  return names.map((name) => name.trim());
}

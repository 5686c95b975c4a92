// Writes a family's markup as grammar rules.

import { literal, oneOf, optional, sequence } from "../../grammar/lark.ts";
import type { FreeText } from "../../grammar/rules/free-text.ts";
import { splitTag } from "../split-tag.ts";
import { MAX_GAP, MAX_ID_LENGTH, type Part } from "../syntax.ts";

/**
 * How much whitespace a gap takes. `usual` is for a forced call, where the model may have no wish to write a call at
 * all and would wander off into whitespace. `any` is all that the parser would take.
 */
export type Gaps = "usual" | "bounded" | "any";

/** Some templates leave their own indentation between tags, and a model copies what it sees. */
const BOUNDED_GAP = String.raw`/[ \t]{1,20}|[ \t]{0,20}(?:\r?\n){1,2}[ \t]{0,20}/`;

/** Parts as a piece of Lark. With no marker among them, it is also a valid body for a terminal. */
export function partsRule(free: FreeText, parts: readonly Part[], gaps: Gaps, names: readonly string[] = []): string {
  const { lark } = free;
  const write = (part: Part): string => {
    if (typeof part === "string") return tagRule(free, part);
    switch (part.kind) {
      case "gap":
        if (gaps === "usual") return part.usual === "" ? "" : optional(literal(part.usual));
        return optional(lark.terminal(gaps === "bounded" ? BOUNDED_GAP : `/[ \\t\\r\\n]{1,${MAX_GAP}}/`));
      case "either":
        return oneOf(part.options.map((option) => partsRule(free, option, gaps, names)));
      case "id":
        return lark.terminal(`/[a-zA-Z0-9]{1,${MAX_ID_LENGTH}}/`);
      case "name":
        return lark.terminal(names.map((name) => literal(part.quote + name + part.quote)).join(" | "));
    }
  };
  return sequence(...parts.map(write));
}

export const tagRule = (free: FreeText, tag: string): string =>
  sequence(...splitTag(tag, free.vocabulary).map((piece) => free.tag(piece)));

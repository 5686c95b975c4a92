// The grammar rule for the items of an array that takes each value of an enum at most once.

import { EMPTY, type Lark, oneOf } from "../lark.ts";
import type { Size } from "../shape.ts";

/** The bits of a rule's parameter. */
const BITS = 64;

/** The rule for one or more different `values`, each of which is a rule, if there can be any. */
export function uniqueItemsRule(lark: Lark, values: readonly string[], size: Size, comma: string): string | undefined {
  const bounded = { least: Math.max(1, size.least), most: Math.min(size.most, values.length) };
  if (values.length === 0) return undefined;
  if (values.length <= BITS) return anyOrder(lark, values, bounded, comma);
  // Values that share a bit exclude each other in any order, so they need the enum's own.
  const ordered = enumOrder(lark, values, bounded, comma);
  if (bounded.least > BITS) return ordered;
  return oneOf([ordered, anyOrder(lark, values, { ...bounded, most: Math.min(bounded.most, BITS) }, comma)]);
}

/** The parameter has a bit set for each value that has been written. */
function anyOrder(lark: Lark, values: readonly string[], { least, most }: Size, comma: string): string {
  const [item, rest] = [lark.reserve(), lark.reserve()];
  const choices = values.map(
    (value, index) => `${value} ${rest}::set_bit(${index % BITS}) %if bit_clear(${index % BITS})`,
  );
  lark.define(`${item}::_`, choices.join(" | "));
  // llguidance takes a count only up to 63.
  lark.define(
    `${rest}::_`,
    `${EMPTY} %if bit_count_gt(_, ${least - 1}) | ${comma} ${item}::_ %if bit_count_le(_, ${most - 1})`,
  );
  return `${item}::0x0`;
}

/** The parameter counts the values that have been written. Each rule writes its own value or leaves it to the next. */
function enumOrder(lark: Lark, values: readonly string[], { least, most }: Size, comma: string): string {
  const end = `${EMPTY} %if ge(_, ${least})`;
  let next: string | undefined;
  for (const [later, value] of values.toReversed().entries()) {
    const [item, rest] = [lark.reserve(), lark.reserve()];
    lark.define(`${rest}::_`, next ? `${end} | ${comma} ${next}::_ %if lt(_, ${most})` : end);
    // A value may be skipped only while the later ones can still reach the minimum.
    const skip = next ? ` | ${next}::_ %if ge(_, ${Math.max(0, least - later)})` : "";
    lark.define(`${item}::_`, `${value} ${rest}::incr(_)${skip}`);
    next = item;
  }
  return `${next}::0x0`;
}

// The grammar rules for an object's members, in a fixed order or in any.

import { ConstraintError } from "../constraint-error.ts";
import { EMPTY, type Lark, oneOf, optional, repeat, sequence } from "../lark.ts";
import { LIMITS } from "../limits.ts";
import { CHARACTER, type Encoding, patternTerminal } from "../regex/pattern.ts";
import { isInhabited, type ObjectOption, type Shape } from "../shape.ts";
import { constantBody, stringsBody } from "./scalars.ts";

/** Choices that a schema leaves open. */
export interface KeyPolicy {
  readonly anyOrder: boolean;
  /** Whether an object that lists its properties, and says nothing of others, may have others. */
  readonly allowsUnlisted: boolean;
}

/** How the members of an object are written. */
export interface MemberSyntax extends KeyPolicy {
  readonly encoding: Encoding;
  readonly separator: string;
  named(name: string, value: Shape): string;
  /** `body` narrows the key, as the body of a terminal. */
  other(body: string | undefined, value: Shape): string;
}

interface Member {
  readonly rule: string;
  readonly isRequired: boolean;
}

/** A rule's parameter has this many bits, and each remembers that one key has been written. */
const MAX_UNORDERED = 64;

export function checkPropertyCount({ properties: { size } }: ObjectOption): void {
  if (size <= LIMITS.properties) return;
  throw new ConstraintError(`an object has ${size} "properties", and the limit is ${LIMITS.properties}`);
}

/** The rule for one or more members of an object, if it can have any, and whether it can also have none. */
export function membersRule(
  lark: Lark,
  option: ObjectOption,
  syntax: MemberSyntax,
): { rule: string | undefined; mayBeEmpty: boolean } {
  checkPropertyCount(option);
  const members = [...option.properties]
    .filter(([, value]) => isInhabited(value))
    .map(([name, value]) => ({ rule: lark.rule(syntax.named(name, value)), isRequired: option.required.has(name) }));
  const room = option.isListed && !syntax.allowsUnlisted && members.length > 0 ? 0 : option.most - option.required.size;
  const other = room > 0 ? otherMember(lark, option, syntax) : undefined;
  const mayBeEmpty = option.required.size === 0 && option.least === 0;
  if (syntax.anyOrder && members.length > 0 && members.length <= MAX_UNORDERED && (!other || room === Infinity)) {
    return { rule: unordered(lark, members, other, syntax.separator), mayBeEmpty };
  }
  if (other) {
    members.push({ rule: sequence(other, repeat(sequence(syntax.separator, other), 0, room - 1)), isRequired: false });
  }
  return { rule: ordered(lark, members, syntax.separator), mayBeEmpty };
}

/** The undeclared keys that match the pattern `own` and no other, as a terminal's body, unless that is all keys. */
export function otherKeys(option: ObjectOption, own: string | undefined, encoding: Encoding): string | undefined {
  const declared = [...option.properties.keys()].map((name) => constantBody(name, encoding));
  const conditions = [
    ...(option.names ? [stringsBody(option.names.options, encoding) ?? `~/${CHARACTER[encoding]}*/`] : []),
    ...(declared.length > 0 ? [`~${oneOf(declared)}`] : []),
    ...option.others.flatMap(({ pattern }) =>
      pattern === undefined ? [] : (pattern === own ? "" : "~") + patternTerminal(pattern, encoding),
    ),
  ];
  // One spelling for each character, or `"\u0061"` would pass for a key other than "a".
  return conditions.length > 0 ? `(${[`/${CHARACTER[encoding]}*/`, ...conditions].join(" & ")})` : undefined;
}

function otherMember(lark: Lark, option: ObjectOption, syntax: MemberSyntax): string | undefined {
  const rules = option.others
    .filter(({ value }) => isInhabited(value))
    .map(({ pattern, value }) => syntax.other(otherKeys(option, pattern, syntax.encoding), value));
  return rules.length > 0 ? lark.rule(rules.join(" | ")) : undefined;
}

function ordered(lark: Lark, members: readonly Member[], separator: string): string | undefined {
  let written: string | undefined;
  let hasRequired = false;
  for (const { rule, isRequired } of members) {
    if (written === undefined) written = rule;
    else if (hasRequired) written = sequence(written, (isRequired ? sequence : optional)(separator, rule));
    else if (isRequired) written = sequence(optional(written, separator), rule);
    else written = lark.rule(`${written} ${optional(separator, rule)} | ${rule}`);
    hasRequired ||= isRequired;
  }
  return written;
}

/** Each key at most once, in any order. `member` writes one, and `rest` is what may follow it. */
function unordered(lark: Lark, members: readonly Member[], other: string | undefined, separator: string): string {
  const [member, rest] = [lark.reserve(), lark.reserve()];
  const required = members.filter(({ isRequired }) => isRequired);
  const choices = [...required, ...members.filter(({ isRequired }) => !isRequired)].map(
    ({ rule }, bit) => `${rule} ${rest}::set_bit(${bit}) %if bit_clear(${bit})`,
  );
  lark.define(`${member}::_`, choices.join(" | "));
  const whenWhole = required.length > 0 ? ` %if is_ones([0:${required.length}])` : "";
  // A separator with no key left to follow it would be a dead end.
  const next = `${sequence(separator, `${member}::_`)} %if not(is_ones([0:${members.length}]))`;
  const onward = `${EMPTY}${whenWhole} | ${next}`;
  if (!other) {
    lark.define(`${rest}::_`, onward);
    return `${member}::0x0`;
  }
  // Undeclared keys wait for the required ones, or a small model makes up keys until its tokens run out. They repeat
  // in a loop of their own: through `member`, each would cost the parser more than the last.
  const afterOthers = lark.reserve();
  lark.define(`${afterOthers}::_`, onward);
  lark.define(`${rest}::_`, `${onward} | (${sequence(separator, other)})+ ${afterOthers}::_${whenWhole}`);
  return required.length > 0 ? `${member}::0x0` : oneOf([`${member}::0x0`, `${other} ${rest}::0x0`]);
}

import { ConstraintError } from "./constraint-error.ts";
import { EMPTY, type Lark, oneOf, optional, repeat, sequence } from "./lark.ts";
import { LIMITS } from "./limits.ts";
import { CHARACTER, type Encoding, patternTerminal } from "./pattern.ts";
import { constantBody, stringsBody } from "./scalars.ts";
import { isInhabited, type ObjectOption, type Shape } from "./shape.ts";

/** How the members of an object are written. */
export interface MemberSyntax {
  readonly encoding: Encoding;
  readonly separator: string;
  readonly anyOrder: boolean;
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

/** The rule for one or more members of an object, if it can have any, and whether it can also have none. */
export function membersRule(
  lark: Lark,
  option: ObjectOption,
  syntax: MemberSyntax,
): { rule: string | undefined; mayBeEmpty: boolean } {
  if (option.properties.size > LIMITS.properties) {
    throw new ConstraintError(
      `an object has ${option.properties.size} "properties", and the limit is ${LIMITS.properties}`,
    );
  }
  const members = [...option.properties]
    .filter(([, value]) => isInhabited(value))
    .map(([name, value]) => ({ rule: lark.rule(syntax.named(name, value)), isRequired: option.required.has(name) }));
  const room = option.most - option.required.size;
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

function otherMember(lark: Lark, option: ObjectOption, syntax: MemberSyntax): string | undefined {
  const { encoding } = syntax;
  const names = option.names && stringsBody(option.names.options, encoding);
  if (option.names && !names) return undefined;
  const declared = [...option.properties.keys()].map((name) => constantBody(name, encoding));
  const patterns = option.others.flatMap(({ pattern }) => pattern ?? []);
  const rules = option.others
    .filter(({ value }) => isInhabited(value))
    .map(({ pattern: own, value }) => {
      const conditions = [
        ...(names ? [names] : []),
        ...(declared.length > 0 ? [`~${oneOf(declared)}`] : []),
        ...patterns.map((pattern) => (pattern === own ? "" : "~") + patternTerminal(pattern, encoding)),
      ];
      // One spelling for each character, or `"\u0061"` would pass for a key other than "a".
      const body = `(${[`/${CHARACTER[encoding]}*/`, ...conditions].join(" & ")})`;
      return syntax.other(conditions.length > 0 ? body : undefined, value);
    });
  return rules.length > 0 ? lark.rule(rules.join(" | ")) : undefined;
}

function ordered(lark: Lark, members: readonly Member[], separator: string): string | undefined {
  let written: string | undefined;
  let hasRequired = false;
  for (const { rule, isRequired } of members) {
    if (written === undefined) written = rule;
    else if (hasRequired)
      written = sequence(written, isRequired ? sequence(separator, rule) : optional(separator, rule));
    else if (isRequired) written = sequence(optional(written, separator), rule);
    else written = lark.rule(`${written} ${optional(separator, rule)} | ${rule}`);
    hasRequired ||= isRequired;
  }
  return written;
}

function unordered(lark: Lark, members: readonly Member[], other: string | undefined, separator: string): string {
  const [member, rest] = [lark.reserve(), lark.reserve()];
  const required = members.filter(({ isRequired }) => isRequired);
  const choices = [...required, ...members.filter(({ isRequired }) => !isRequired)].map(
    ({ rule }, bit) => `${rule} ${rest}::set_bit(${bit}) %if bit_clear(${bit})`,
  );
  lark.define(`${member}::_`, [...choices, ...(other ? [`${other} ${rest}::_`] : [])].join(" | "));
  const done = required.length > 0 ? `${EMPTY} %if is_ones([0:${required.length}])` : EMPTY;
  lark.define(`${rest}::_`, `${done} | ${sequence(separator, `${member}::_`)}`);
  return `${member}::0x0`;
}

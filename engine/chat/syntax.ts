// The language in which a family's markup is described. The parser and the grammar are both driven by it.

import type { Delimiter } from "../grammar/rules/free-text.ts";

/**
 * One step in a family's markup. The parser, the grammar and the prompt all read the same parts.
 * A string is a tag: a token wherever the model has a marker of that spelling, and plain text where it has none.
 */
export type Part =
  | string
  /** A little whitespace, or none. `usual` is what the template writes. */
  | { readonly kind: "gap"; readonly usual: string }
  /** The first option that fits. The first of all is what the template writes. */
  | { readonly kind: "either"; readonly options: readonly (readonly Part[])[] }
  /** Letters and digits that mean nothing to the client, such as a call's number. */
  | { readonly kind: "id" }
  | { readonly kind: "name"; readonly quote: string };

export const gap = (usual = ""): Part => ({ kind: "gap", usual });
export const either = (...options: (readonly Part[])[]): Part => ({ kind: "either", options });
/** Parts that the template writes, and that models sometimes leave out. */
export const usually = (...parts: Part[]): Part => either(parts, []);
/** Parts that the template does not write, and that models sometimes add. */
export const rarely = (...parts: Part[]): Part => either([], parts);
export const ID: Part = { kind: "id" };
export const NAME: Part = { kind: "name", quote: "" };
export const QUOTED_NAME: Part = { kind: "name", quote: '"' };
/** `"key": ` in the JSON object that some families wrap a call in. */
export const jsonKey = (key: string): Part[] => [`"${key}"`, gap(), ":", gap(" ")];

export const MAX_ID_LENGTH = 12;
/** The longest gap, in bytes. The bound keeps looking ahead linear. */
export const MAX_GAP = 64;

export type ArgumentSyntax =
  | { readonly kind: "json" }
  /** `{key:QUOTE text QUOTE,n:3}`: JSON with bare keys, and raw strings between two `quote` tags. */
  | { readonly kind: "braces"; readonly quote: string }
  /** `(key='text', n=3)`: keyword arguments with Python's literals. */
  | { readonly kind: "python" }
  /** `PREFIX<key>text PREFIX</key>`, nested, with an `item` element for each entry of an array. */
  | { readonly kind: "elements"; readonly prefix: string }
  | TaggedArguments;

/** Each argument has its own tags. Strings are raw, so only the schema can tell `"5"` from `5`. */
export interface TaggedArguments {
  readonly kind: "tagged";
  readonly beforeKey: string;
  readonly afterKey: readonly [string, ...Part[]];
  readonly valueEnd: string;
  /** Whether the template writes a newline on each side of a value. */
  readonly padded?: boolean;
  /** The whitespace that the template writes after `valueEnd`. */
  readonly afterValue: string;
  /** Text in `afterKey` by which the model says that the value is a string. */
  readonly stringSign?: string;
  /** What may stand around a raw value without being part of it. */
  readonly wrapper?: readonly [string, string];
}

/** A run of calls is `start head arguments tail (again head arguments tail)* end`. */
export interface CallSyntax {
  /** The ways from text into a call: a delimiter, and what follows it. The template writes the first. */
  readonly starts: readonly (Delimiter & { readonly rest?: readonly Part[] })[];
  /** A reply can also open with these parts and `head`. It is then a call only if all of them fit. */
  readonly bare?: readonly Part[];
  /** What the template writes between text and the first call. */
  readonly afterText?: string;
  /** Holds the name. */
  readonly head: readonly Part[];
  readonly arguments: ArgumentSyntax;
  readonly tail: readonly Part[];
  /** Absent where a turn has one call at most. */
  readonly again?: readonly Part[];
  /** Set for a request that allows only one call. */
  readonly single?: boolean;
  readonly end?: readonly Part[];
}

export interface ThoughtSyntax {
  readonly open: readonly [string, ...Part[]];
  readonly close: string;
  /** The framing that the template writes after `open`, before `close` and after `close`. */
  readonly padding: readonly [string, string, string];
  /** Whether only some of the family's models think: those whose template or vocabulary has `close`. */
  readonly optional?: boolean;
}

/** Tags that stand around the answer, and are no part of it. */
export interface AnswerFrame {
  readonly open: readonly Part[];
  readonly close: readonly Part[];
}

/** A turn made of messages, each with a header that says what it is. The thought's `close` ends any of them. */
export interface ChannelSyntax {
  /** What leads from the end of one message to the next header. */
  readonly next: readonly Part[];
  readonly answer: readonly Part[];
  /** Text for the user, ahead of a call. */
  readonly preamble: readonly Part[];
  /** The only text that a header can begin with. */
  readonly recipient: string;
  /** The last tag of every header. */
  readonly body: string;
}

/** How a model writes a turn. Plain data. */
export interface Syntax {
  /** What the model may write first, where its template has left the turn unopened. */
  readonly lead?: readonly Part[];
  readonly thought?: ThoughtSyntax;
  readonly frame?: AnswerFrame;
  readonly calls: CallSyntax;
  readonly channels?: ChannelSyntax;
  /** Tokens that the tags are built from, where a tag is more than one token. */
  readonly markers?: readonly string[];
}

export const thinkTags = (...padding: [string, string, string]): ThoughtSyntax => ({
  open: ["<think>"],
  close: "</think>",
  padding,
  optional: true,
});

/** The parts as the template would write them. `name` stands for the tool's name. */
export function spell(parts: readonly Part[], name = ""): string {
  const spellPart = (part: Part): string => {
    if (typeof part === "string") return part;
    if (part.kind === "gap") return part.usual;
    if (part.kind === "either") return spell(part.options[0] ?? [], name);
    return part.kind === "id" ? "0" : part.quote + name + part.quote;
  };
  return parts.map(spellPart).join("");
}

export const holdsName = (part: Part): boolean =>
  typeof part !== "string" && (part.kind === "name" || (part.kind === "either" && part.options.flat().some(holdsName)));

/** Each way that some parts can begin with a tag, after any gap, and what then remains of them. */
export function beginnings([first, ...rest]: readonly Part[]): { tag: string; rest: Part[] }[] {
  if (first === undefined) return [];
  if (typeof first === "string") return [{ tag: first, rest }];
  if (first.kind === "either") return first.options.flatMap((option) => beginnings([...option, ...rest]));
  return first.kind === "gap" ? beginnings(rest) : [];
}

/** Every tag among some parts. */
export const tagsIn = (parts: readonly Part[] = []): string[] =>
  parts.flatMap((part) =>
    typeof part === "string" ? part : part.kind === "either" ? tagsIn(part.options.flat()) : [],
  );

export function stringsOf(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsOf) : [];
}

/** The spellings in a syntax that may be marker tokens. */
export function tagsOf({ lead, thought, frame, calls, channels, markers = [] }: Partial<Syntax>): string[] {
  const isTag = (text: string): boolean => /^(<.+>|\[.+\])$/.test(text) && !markers.some((part) => text.includes(part));
  return [...new Set([...stringsOf([lead, thought, frame, calls, channels]).filter(isTag), ...markers])];
}

// Says what is wrong with a template that does not compile, and on which line. The parser's own errors say neither.

import { tokenize } from "@huggingface/jinja";
import { isStackOverflow, TemplateError } from "./template-error.ts";

export type Tokens = ReturnType<typeof tokenize>;

/** A `{{ }}`, `{% %}` or `{# #}`. One that is never closed runs to the end of the template. */
interface Tag {
  readonly text: string;
  readonly line: number;
  readonly isClosed: boolean;
}

const CLOSERS: Readonly<Record<string, string>> = { "{{": "}}", "{%": "%}", "{#": "#}" };
/** The tags that may follow each kind of block's first, other than its last. */
const BRANCHES = new Map<string, readonly string[]>(
  Object.entries({ if: ["elif", "else"], for: ["else"], macro: [], call: [], filter: [], set: [] }),
);
const QUOTED_CHARACTERS = 60;

/** Where the tag that starts at `start` ends, or -1. */
function tagEnd(source: string, start: number): number {
  const closer = CLOSERS[source.slice(start, start + 2)] ?? "";
  let [quote, braces] = ["", 0];
  for (let at = start + 2; at < source.length; at++) {
    const character = source.charAt(at);
    if (quote !== "") {
      if (character === "\\") at++;
      else if (character === quote) quote = "";
    } else if (source.startsWith(closer, at) && (closer !== "}}" || braces <= 0)) return at + 2;
    else if (closer === "#}") continue;
    else if (character === '"' || character === "'") quote = character;
    else braces += Number(character === "{") - Number(character === "}");
  }
  return -1;
}

function* tagsOf(source: string): Generator<Tag> {
  const opener = /\{[{%#]/g;
  let [line, counted] = [1, 0];
  for (let found = opener.exec(source); found; found = opener.exec(source)) {
    line += source.slice(counted, found.index).split("\n").length - 1;
    counted = found.index;
    const end = tagEnd(source, found.index);
    opener.lastIndex = end < 0 ? source.length : end;
    yield { text: source.slice(found.index, opener.lastIndex), line, isClosed: end >= 0 };
  }
}

function shown({ text }: Tag): string {
  const flat = text.slice(0, 4 * QUOTED_CHARACTERS).replace(/\s+/g, " ");
  return flat.length > QUOTED_CHARACTERS ? `${flat.slice(0, QUOTED_CHARACTERS)}…` : flat;
}

/** What is wrong with a tag, once `before` and `after` have made a whole template of it. */
function faultIn(tag: Tag, before: string, after: string, compile: (tokens: Tokens) => unknown): string | undefined {
  let [tokens, furthest]: [Tokens, number] = [[], 0];
  try {
    tokens = tokenize(before + tag.text + after);
    // The parser stops at the token that it cannot use, and does not say which that was.
    const watched = new Proxy(tokens, {
      get(list, key) {
        if (typeof key === "string" && Number(key) > furthest) furthest = Number(key);
        return Reflect.get(list, key);
      },
    });
    compile(watched);
    return undefined;
  } catch (error) {
    if (isStackOverflow(error)) return "too much nesting";
    const { message } = error as Error;
    const isWorded =
      error instanceof TemplateError || (error instanceof SyntaxError && !/token|got [A-Z]/.test(message));
    if (isWorded) return message.charAt(0).toLowerCase() + message.slice(1);
    const token = tokens[furthest];
    return token ? `unexpected ${JSON.stringify(token.value.slice(0, QUOTED_CHARACTERS))}` : "something is missing";
  }
}

/** Checks each tag by itself with `compile`, and that the blocks nest. Undefined if all of that is sound. */
export function findFault(source: string, compile: (tokens: Tokens) => unknown): string | undefined {
  const open: { readonly tag: Tag; readonly name: string; hasElse: boolean }[] = [];
  for (const tag of tagsOf(source)) {
    const at = (fault: string): string => `line ${tag.line}: ${fault}`;
    if (!tag.isClosed) return at(`${shown(tag)} has no closing ${CLOSERS[tag.text.slice(0, 2)]}, or has an open quote`);
    const name = /^\{%-?\s*(\w+)/.exec(tag.text)?.[1] ?? "";
    const block = open.at(-1);
    let [before, after] = ["", ""];
    if (name === "elif" || name === "else" || (name.startsWith("end") && BRANCHES.has(name.slice(3)))) {
      if (!block) return at(`${shown(tag)} is outside any block that it could belong to`);
      const ends = name === `end${block.name}`;
      if (!ends && (block.hasElse || !BRANCHES.get(block.name)?.includes(name))) {
        return at(
          `found ${shown(tag)} where ${shown(block.tag)} of line ${block.tag.line} needs {% end${block.name} %}`,
        );
      }
      block.hasElse ||= name === "else";
      if (ends) open.pop();
      [before, after] = [block.tag.text, ends ? "" : `{% end${block.name} %}`];
    } else if (BRANCHES.has(name) && !(name === "set" && tag.text.includes("="))) {
      open.push({ tag, name, hasElse: false });
      after = `{% end${name} %}`;
    }
    const fault = faultIn(tag, before, after, compile);
    if (fault) return at(`${fault} in ${shown(tag)}`);
  }
  const block = open.at(-1);
  return block && `line ${block.tag.line}: ${shown(block.tag)} has no {% end${block.name} %}`;
}

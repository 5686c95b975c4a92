// Writes grammars in llguidance's dialect of Lark.

/** Builds a grammar in llguidance's Lark. Equal bodies share one name. */
export class Lark {
  readonly #lines: string[] = [];
  readonly #names = new Map<string, string>();
  #count = 0;

  rule(body: string): string {
    return this.#intern("r", "", body);
  }

  /** One lexeme. The lexer takes the longest that it can and never backs up, so lexemes that start alike compete. */
  terminal(body: string): string {
    return this.#intern("T", "", body);
  }

  /** A lexeme that ends as soon as it can. */
  lazy(body: string): string {
    return this.#intern("l", "[lazy]", body);
  }

  /** Names a rule that is defined later, so that rules can refer to each other. */
  reserve(): string {
    return `r${this.#count++}`;
  }

  define(head: string, body: string): void {
    this.#lines.push(`${head}: ${body}`);
  }

  finish(start: string): string {
    // With this option, the numbers that `%json` compiles share a lexer with the rules around them.
    return ['%llguidance {"ignore_once": true}', `start: ${start}`, ...this.#lines, ""].join("\n");
  }

  #intern(prefix: string, options: string, body: string): string {
    let name = this.#names.get(prefix + body);
    if (!name) {
      name = `${prefix}${this.#count++}`;
      this.#names.set(prefix + body, name);
      this.define(name + options, body);
    }
    return name;
  }
}

/** Gives llguidance's complaint about a grammar, if it has one. */
export type CheckGrammar = (lark: string) => string | undefined;

export const EMPTY = '""';
export const ANY_TEXT = "/(?s:.*)/";

export const literal = (text: string): string => JSON.stringify(text.toWellFormed()).replaceAll("\x7f", "\\u007f");
export const oneOf = (options: readonly string[]): string => `(${options.join(" | ")})`;
export const sequence = (...parts: string[]): string => parts.filter((part) => part !== "").join(" ") || EMPTY;
export const optional = (...parts: string[]): string => `(${sequence(...parts)})?`;

export function repeat(item: string, least: number, most: number): string {
  if (most === 0) return "";
  return Number.isFinite(most) ? `(${item}){${least},${most}}` : least === 0 ? `(${item})*` : `(${item}){${least},}`;
}

/** Any one of these marker tokens. */
export function tokenSet(tokens: readonly number[]): string {
  const ranges: [first: number, last: number][] = [];
  for (const token of tokens.toSorted((a, b) => a - b)) {
    const range = ranges.at(-1);
    if (range && token <= range[1] + 1) range[1] = token;
    else ranges.push([token, token]);
  }
  return `<[${ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",")}]>`;
}

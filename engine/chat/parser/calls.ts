// Parses a run of tool calls, in any family's syntax.

import { accepts } from "../../grammar/shape.ts";
import { type Opening, openingsOf, splitHead, WORD_CHARACTER } from "../openings.ts";
import { type CallSyntax, NAME, type Part, usually } from "../syntax.ts";
import { readElementArguments } from "./element-arguments.ts";
import { END, type Input, MARKER, type Reader } from "./input.ts";
import { readJsonArguments } from "./json-arguments.ts";
import { readBracedArguments, readKeywordArguments } from "./literal-arguments.ts";
import { match, sees } from "./match.ts";
import type { Output } from "./output.ts";
import type { CallableTool } from "./setup.ts";
import { readTaggedArguments } from "./tagged-arguments.ts";

const WORD = new RegExp(WORD_CHARACTER);

export class CallReader {
  readonly openings: readonly Opening[];
  /** The longest names first. */
  readonly #tools: readonly CallableTool[];

  constructor(
    private readonly input: Input,
    private readonly syntax: CallSyntax,
    tools: readonly CallableTool[],
  ) {
    this.#tools = tools.toSorted((a, b) => b.name.length - a.name.length);
    this.openings = tools.length > 0 ? openingsOf(syntax, input.vocabulary) : [];
  }

  /** The opening whose tag comes next, if one does. Does not move. */
  *seeOpening(): Reader<Opening | undefined> {
    for (const opening of this.openings)
      if (yield* this.input.seesAny([opening.lead + opening.tag, opening.tag])) return opening;
    return undefined;
  }

  /** Whether a call has really begun at an opening, or may have when the reply was cut. Does not move. */
  *isProved({ lead, tag, proof, provingMarker, provedByWord }: Opening): Reader<boolean> {
    const { input } = this;
    const { cursor, starved } = input;
    yield* match(input, [usually(lead), tag]);
    input.starved = false;
    const next = yield* input.peek();
    let isProved: boolean;
    if (provedByWord) {
      isProved = (next < MARKER && WORD.test(String.fromCharCode(next))) || (yield* sees(input, [NAME], this.#tools));
    } else isProved = yield* sees(input, [...proof, provingMarker ?? ""]);
    isProved ||= input.ending === "cut" && (next === END || input.starved);
    input.starved ||= starved;
    input.cursor = cursor;
    return isProved;
  }

  /** All the markup from an opening to the first call's arguments. */
  headAfter({ lead, tag, proof, rest }: Opening): readonly Part[] {
    return [usually(lead), tag, ...proof, ...rest, ...splitHead(this.syntax).named];
  }

  /** `parts`, and a call's head, if all of that comes next. Does not move. */
  *seeHead(parts: readonly Part[] | undefined): Reader<readonly Part[] | undefined> {
    const head = parts && this.#tools.length > 0 ? [...parts, ...this.syntax.head] : undefined;
    return head && (yield* sees(this.input, head, this.#tools)) ? head : undefined;
  }

  /** Reads a run of calls that begins with `firstHead`. Says whether the run was whole. */
  *read(output: Output, firstHead: readonly Part[]): Reader<boolean> {
    const { input, syntax } = this;
    const laterHead = syntax.again && !syntax.single ? [...syntax.again, ...syntax.head] : undefined;
    let tool = (yield* match(input, firstHead, this.#tools))?.tool;
    if (!tool) return false;
    while (tool) {
      output.call(tool.name);
      if (!(yield* this.#arguments(output, tool)) || !(yield* match(input, syntax.tail))) return false;
      tool = laterHead && (yield* match(input, laterHead, this.#tools))?.tool;
    }
    return (yield* match(input, syntax.end ?? [])) !== undefined;
  }

  /**
   * Whether calls that were held back are fit to run: JSON, and true to any schema that is enforced. A client's
   * pattern is too dangerous to run here, so a value under one fits only if the grammar has seen to it.
   */
  areSound(held: Output, wereConstrained: boolean): boolean {
    return held.calls().every(({ name, value }) => {
      const shape = this.#tools.find((tool) => tool.name === name)?.shape;
      if (value === undefined || !shape || wereConstrained) return value !== undefined;
      let hasPattern = false;
      const fits = accepts(shape, value, () => {
        hasPattern = true;
        return true;
      });
      return fits && !hasPattern;
    });
  }

  #arguments(output: Output, tool: CallableTool): Reader<boolean> {
    const { input, syntax: calls } = this;
    const syntax = calls.arguments;
    switch (syntax.kind) {
      case "json":
        return readJsonArguments(input, output);
      case "braces":
        return readBracedArguments(input, output, syntax.quote);
      case "python":
        return readKeywordArguments(input, output);
      case "elements":
        return readElementArguments(input, output, syntax.prefix, tool.elements ?? { options: [] });
      case "tagged":
        return readTaggedArguments(input, output, { calls, syntax, tool, tools: this.#tools });
    }
  }
}

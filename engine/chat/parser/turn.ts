// What the readers of one turn share: its input, its output, and the count of reasoning tokens.

import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import { tagsOf } from "../syntax.ts";
import { CallReader } from "./calls.ts";
import { END, Input, MARKER } from "./input.ts";
import { Output } from "./output.ts";
import type { ParserSetup } from "./setup.ts";

/** In units. */
const LONGEST_TAG = 20;

export class Turn {
  readonly input: Input;
  readonly output = new Output();
  readonly calls: CallReader;
  /** Control tokens are hidden from text, but for the family's own tags where they turn out to be data. */
  readonly #shown: ReadonlySet<number | undefined>;
  #closedThoughts = 0;
  /** The first token of the open thought. */
  #thoughtStart: number | undefined;

  constructor(
    readonly setup: ParserSetup,
    vocabulary: Vocabulary,
  ) {
    const { syntax } = setup;
    this.input = new Input(vocabulary);
    this.calls = new CallReader(this.input, syntax.calls, setup.tools);
    const shown = syntax.channels && !setup.formatted ? [] : tagsOf({ ...syntax, lead: undefined });
    this.#shown = new Set(shown.map((tag) => vocabulary.marker(tag)));
  }

  get reasoningTokens(): number {
    return this.#closedThoughts + this.input.tokens - (this.#thoughtStart ?? this.input.tokens);
  }

  /** Both take a position among the tokens. */
  openThought(start: number): void {
    this.#thoughtStart = start;
  }

  closeThought(end: number): void {
    this.#closedThoughts += end - (this.#thoughtStart ?? end);
    this.#thoughtStart = undefined;
  }

  /** Gives out the units from `start` to the cursor. */
  emit(kind: "text" | "reasoning", start: number): void {
    const { input } = this;
    for (let index = start; index < input.cursor; index++) {
      const unit = input.unitAt(index);
      const isHidden = unit >= MARKER && input.vocabulary.isControl(unit - MARKER) && !this.#shown.has(unit - MARKER);
      if (!isHidden) this.output.write(kind, input.bytesOf(unit), input.positionAt(index));
    }
  }

  /** Whether the reply was cut in a tag that begins at `start` and is built from markers. Half of one is no text. */
  isCutInTag(start: number): boolean {
    const { input } = this;
    if (input.ending !== "cut" || !input.starved || input.unitAt(start + LONGEST_TAG) !== END) return false;
    const markers = (this.setup.syntax.markers ?? []).flatMap((tag) => input.vocabulary.marker(tag) ?? []);
    return [start, start + 1].some((index) => markers.includes(input.unitAt(index) - MARKER));
  }

  /** The units that any of these tags can begin with. At any other, there is no markup to look for. */
  firstUnits(tags: readonly string[]): ReadonlySet<number | undefined> {
    const openers = this.calls.openings.flatMap(({ lead, tag }) => [
      lead,
      tag,
      this.setup.syntax.calls.afterText ?? "",
    ]);
    return new Set([...tags, ...openers].map((tag) => this.input.unitsOf(tag)[0]));
  }
}

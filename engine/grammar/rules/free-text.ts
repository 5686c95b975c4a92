// The grammar rules for unconstrained text and the tags that end it.

import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import { ANY_TEXT, type Lark, literal, oneOf, optional, sequence, tokenSet } from "../lark.ts";

/** A tag that ends free text. With `ownLine`, it counts only at the start of a line. */
export interface Delimiter {
  readonly tag: string;
  readonly ownLine?: boolean;
}

/** The markers that a model may write as data, in a thought, an answer or a string. */
export interface DataMarkers {
  /** Those that the grammar may also name by themselves. */
  readonly tags: readonly number[];
  readonly others: readonly number[];
}

/** Writes the rules for tags and for the text between them, whether or not the model has a token for a tag. */
export class FreeText {
  constructor(
    readonly lark: Lark,
    readonly vocabulary: Vocabulary,
    private readonly dataMarkers: DataMarkers = { tags: [], others: [] },
  ) {}

  isMarker(tag: string): boolean {
    return this.vocabulary.marker(tag) !== undefined;
  }

  tag(tag: string): string {
    const marker = this.vocabulary.marker(tag);
    return marker === undefined ? literal(tag) : this.lark.rule(tokenSet([marker]));
  }

  /** Any one data marker but those of `except`, if that leaves any. `suits` judges its spelling. */
  dataMarker(except: readonly string[], suits: (spelling: Uint8Array) => boolean = () => true): string | undefined {
    const excluded = new Set(except.map((tag) => this.vocabulary.marker(tag)));
    const isKept = (token: number): boolean => !excluded.has(token) && suits(this.vocabulary.bytes(token));
    // Where two token sets overlap, llguidance follows only the first, so a tag is always a set of its own.
    const sets = [...this.dataMarkers.tags.map((token) => [token]), this.dataMarkers.others].map((set) =>
      set.filter(isKept),
    );
    const rules = sets.filter((set) => set.length > 0).map((set) => this.lark.rule(tokenSet(set)));
    return rules.length > 0 ? this.lark.rule(rules.join(" | ")) : undefined;
  }

  /** Text without the markers of `except`. `run` is the lexeme for a stretch with no marker in it. */
  text(except: readonly string[] = [], run = this.lark.terminal("/(?s:.+)/")): string {
    const dataMarker = this.dataMarker(except);
    return this.lark.rule(dataMarker ? `${oneOf([run, dataMarker])}*` : optional(run));
  }

  /** Text up to and including its first `end`. */
  until(end: Delimiter, except: readonly string[] = []): string {
    if (this.isMarker(end.tag)) return sequence(this.text([end.tag, ...except]), this.tag(end.tag));
    const dataMarker = this.dataMarker(except);
    const earlier = dataMarker ? `(${this.lark.terminal("/(?s:.+)/")}? ${dataMarker})*` : "";
    return this.lark.rule(sequence(earlier, this.lark.lazy(upTo(end))));
  }

  /** A terminal's `body`, and then `end`. */
  closed(body: string, end: Delimiter): string {
    if (this.isMarker(end.tag)) return sequence(this.lark.terminal(body), this.tag(end.tag));
    // The parser stops at the first delimiter, so no earlier one may hide in the body.
    return this.lark.terminal(`(${body} ${this.closer(end)}) & ~(${upTo(end)} /(?s:.+)/)`);
  }

  /** A delimiter with its framing. */
  closer(end: Delimiter): string {
    return end.ownLine ? literal(`\n${end.tag}`) : this.tag(end.tag);
  }
}

/** The body of a terminal for text that ends in a delimiter. */
export const upTo = (end: Delimiter): string => sequence(end.ownLine ? "/(?s:.*\\n)?/" : ANY_TEXT, literal(end.tag));

// Writes a raw value as JSON, with the type that the tool's schema gives it.

import { accepts, type Shape, typeOf } from "../../grammar/shape.ts";
import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import { fromPython, toJsonScalar } from "./literal-arguments.ts";
import { decode, type Output, parseJson } from "./output.ts";
import type { ValueTyping } from "./setup.ts";

/** After this many bytes, a value that is not an object, an array or a number can only be a string. */
const LONGEST_WORD = 8;

/** A string streams. Any other value is held until it ends, because until then it may turn out to be a string. */
export class TypedValue {
  readonly #held: number[] = [];
  #streams = false;

  constructor(
    private readonly vocabulary: Vocabulary,
    private readonly output: Output,
    private readonly typing: ValueTyping,
  ) {
    if (typing === "string") this.#stream();
  }

  add(bytes: Iterable<number>): void {
    const { typing } = this;
    if (this.#streams) {
      this.output.escaped(bytes);
      return;
    }
    this.#held.push(...bytes);
    const isKnown = this.#held.length === LONGEST_WORD && typeof typing === "object";
    if (isKnown && mustBeString(decode(this.#held), typing)) this.#stream();
  }

  /** The value so far as JSON, unless it is meant as a string. */
  json(): string | undefined {
    if (this.#streams) return undefined;
    const raw = decode(this.#held);
    const text = toJsonScalar(raw.trim());
    const json = /^[[{]/.test(text) && parseJson(text) === undefined ? fromPython(this.vocabulary, this.#held) : text;
    return isMeant(json, raw, this.typing) ? json : undefined;
  }

  close(): void {
    const json = this.json();
    if (json === undefined && !this.#streams) this.#stream();
    this.output.json(json ?? '"');
  }

  #stream(): void {
    this.#streams = true;
    this.output.json('"');
    this.output.escaped(this.#held);
  }
}

function mustBeString(opening: string, shape: Shape): boolean {
  if (/^\s|\s$/.test(opening) && opening.trim().length <= "false".length) return false;
  const first = opening.trimStart().charAt(0);
  const type = first === "{" ? "object" : first === "[" ? "array" : /[-\d]/.test(first) ? "number" : undefined;
  return !shape.options.some((option) => (option.kind === "constant" ? typeOf(option.value) : option.kind) === type);
}

/** Whether the value is to be typed as `json`, and not as the string `raw`. */
function isMeant(json: string, raw: string, typing: ValueTyping): boolean {
  const value = parseJson(json);
  if (value === undefined || typeof value === "string") return false;
  if (typeof typing === "string") return true;
  return accepts(typing, value) && !typing.options.some((option) => option.kind === "constant" && option.value === raw);
}

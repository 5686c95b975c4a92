// A scalar of a config file, both as it was typed and as YAML reads it.

export class Typed {
  constructor(
    /** Without its quotes. */
    readonly text: string,
    readonly value: unknown,
    readonly line: number,
    /** Whether YAML took a first word that starts with `&` or `!` for its own syntax. */
    readonly lostWord: boolean,
  ) {}

  /** Its value inside a JSON flag. What YAML 1.1 would garble is text: a date, a time, `007`, `y`, a long id. */
  toJSON(): unknown {
    const { text, value } = this;
    if (typeof value === "boolean") return text.length > 1 ? value : text;
    if (typeof value !== "number") return value === null ? null : text;
    const isExact = /^[-+]?\d+$/.test(text) ? Number.isSafeInteger(value) : Number.isFinite(value);
    return isExact && !/^[-+]?0\d|:/.test(text) ? value : text;
  }
}

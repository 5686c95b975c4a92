// Markdown's code spans and fences, inside which a family's markup is only quoted.

/** `open` and `close` are patterns for a whole line, valid both in JavaScript and in Lark. */
const fence = (mark: string, least: number, opener: string) => ({
  mark,
  least,
  open: `[ \\t]*${opener}`,
  close: `[ \\t]*${mark}{${least},}[ \\t\\r]*`,
});

/** A fence of four backticks can quote one of three. */
export const FENCES = [fence("`", 3, "```[^`\\n]*"), fence("`", 4, "`{4,}[^`\\n]*"), fence("~", 3, "~~~[^\\n]*")];

/**
 * Where a point in an answer stands: at a line's start, further on in prose, in a code span, or in the fence that has
 * this index. A span lasts from one run of backticks to the next, or to the line's end. Outside code, a marker starts
 * a line, as it starts a lexeme in the grammar.
 */
export type Place = "line" | "prose" | "span" | number;

export const isCode = (place: Place): boolean => place !== "line" && place !== "prose";

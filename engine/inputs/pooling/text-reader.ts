// Tokenises a text for a pooling model, no further than is needed to know whether it fits.

/** A text, or one end of it, with its tokens. */
export interface TokenizedText {
  readonly text: string;
  readonly tokens: readonly number[];
  /** False if reading stopped at a part that already has too many tokens. */
  readonly whole: boolean;
}

/** Far more than the tokens that cutting a text can change. */
const CUT_ERROR_TOKENS = 128;
const FIRST_LOOK_CHARACTERS = 16_384;

/** Tokenises a text only as far as it takes to get past `most` tokens, so that a huge one costs little. */
export function read(encode: (text: string) => number[], text: string, most: number, fromEnd: boolean): TokenizedText {
  for (let length = FIRST_LOOK_CHARACTERS + 8 * most; ; length *= 4) {
    const part = fromEnd ? text.slice(-length) : text.slice(0, length);
    const tokens = encode(part);
    const whole = part.length === text.length;
    if (whole || tokens.length > most + CUT_ERROR_TOKENS) return { text: part, tokens, whole };
  }
}

// Keeps a server's or a model's text from driving the terminal.

const spelt = (character: string): string => `\\u{${character.codePointAt(0)?.toString(16)}}`;

/** For one line of our own: spells out whatever could move the cursor, reorder text or start a line. */
export function printable(text: string): string {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, spelt);
}

/** Controls but for tabs and line ends, and bidirectional overrides. Emoji and many scripts need the joiners. */
const UNSAFE_IN_PROSE = /(?![\t\n]|\r\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

export function printableProse(text: string): string {
  return text.replace(UNSAFE_IN_PROSE, spelt);
}

/** `printableProse` for a text that comes in pieces. */
export class ProseFilter {
  private held = "";

  /** Holds back half of a CRLF or of a surrogate pair. */
  push(piece: string): string {
    const text = this.held + piece;
    this.held = /[\r\ud800-\udbff]/.test(text.slice(-1)) ? text.slice(-1) : "";
    return printableProse(text.slice(0, text.length - this.held.length));
  }

  end(): string {
    const rest = this.held;
    this.held = "";
    return printableProse(rest);
  }
}

// What a reasoning and tool-call parser implements, and the pieces of a reply that it returns.

/** What a reply's tokens mean, in order. Text is bytes, because a token can end inside a character. */
export type Piece =
  /**
   * `position` counts from 0 over the tokens pushed, and names the one that these bytes came from: held-back bytes
   * come out later than their token went in. It never decreases, and one token can give several pieces.
   */
  | { readonly kind: "text"; readonly bytes: Uint8Array; readonly position: number }
  | { readonly kind: "reasoning" | "arguments"; readonly bytes: Uint8Array }
  /** Opens a call. The `arguments` pieces up to the next piece of another kind are its JSON text. */
  | { readonly kind: "call"; readonly name: string };

/** Reads one reply, a token at a time. Nothing that it returns is taken back. */
export interface Parser {
  /** Takes every generated token but the one that ended the sequence. */
  push(token: number): readonly Piece[];
  /** Releases what was held back. `cut` says that a limit, not the model, ended the reply. */
  end(cut: boolean): readonly Piece[];
  /** How many of the tokens so far were part of a thought, its markers included. */
  readonly reasoningTokens: number;
}

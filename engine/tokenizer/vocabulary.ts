// What the rest of the engine needs of a tokenizer.

/** A piece of a prompt. Only text that is `trusted` (a template's own, or a raw prompt) can yield marker tokens. */
export interface Span {
  readonly text: string;
  readonly trusted: boolean;
}

/** A model's tokens. A marker is a token with a structural meaning, such as `<|im_end|>` or `<think>`. */
export interface Vocabulary {
  readonly size: number;
  readonly bos: number | undefined;
  readonly eos: number | undefined;
  /** Only some model files name one. */
  readonly pad?: number;
  /** Whether the model expects `bos` before a raw prompt. Chat templates write their own. */
  readonly addsBos: boolean;
  /** Whether encoding puts a space before a prompt's first word, as SentencePiece does. */
  readonly addsSpace: boolean;
  /** The tokens that the model file says end a turn. */
  readonly ends: readonly number[];
  /** The bytes that a token stands for. A marker gives its spelling. */
  bytes(token: number): Uint8Array;
  /** The marker that is spelled exactly so, if the model has one. */
  marker(spelling: string): number | undefined;
  isMarker(token: number): boolean;
  /** Whether a token is a control token: a marker that is hidden from plain text output. */
  isControl(token: number): boolean;
  /** Splits at the markers in trusted spans, and tokenises each run of text between two markers as one piece. */
  encode(spans: readonly Span[]): number[];
}

// An image in a job: how to cut it into tiles for the vision tower, and where their rows go in the prompt.

import type { Cut } from "../../ffi/picture.ts";

/** One pass of the vision tower, and the run of prompt tokens that its rows replace. */
export interface Tile {
  /** Applied in order to the decoded image. */
  readonly cuts: readonly Cut[];
  readonly start: number;
  readonly length: number;
  /** How many of its tokens lie side by side. */
  readonly columns: number;
}

export interface PromptImage {
  /** The SHA-256 of its file, in hexadecimal. */
  readonly digest: string;
  /** It stays in the server process until the engine asks for it. */
  readonly file?: Uint8Array;
  readonly tiles: readonly Tile[];
}

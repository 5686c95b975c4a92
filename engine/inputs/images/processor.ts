// What each kind of image processor implements: from a size and settings to tiles and the text around them.

import type { Json, JsonObject } from "../../../common/json.ts";
import type { Cut, Filter } from "../../../ffi/picture.ts";
import type { ImageSyntax } from "../../chat/renderer/image-marks.ts";
import type { Tile } from "../../protocol/image.ts";

export type Size = Cut["size"];

/** What takes the place of a template's placeholder. Markers in its texts are parsed. */
export type Layout = readonly (string | Omit<Tile, "start">)[];

/** The values that a request or a flag may give a setting. */
export interface Rule {
  readonly wants: string;
  takes(value: Json): boolean;
}

/** Settings are flat: `{"size": {"height": 1}}` is `{"size.height": 1}`. */
export interface Processor<Settings extends JsonObject = JsonObject> {
  readonly syntax: ImageSyntax;
  /** The token at a tile's places, and any that follows each of its rows but the last. */
  readonly token: string;
  readonly rowBreak?: string;
  /** Transformers'. */
  readonly defaults: Settings;
  /** A setting that has no rule is fixed by the tower. */
  readonly rules: Readonly<Record<string, Rule>>;
  /** The settings that are given in more than one way: for each other spelling, what it sets. */
  readonly spellings?: Readonly<Record<string, (value: Json) => JsonObject>>;
  /** One that is free to choose a size keeps a tile within `mostTokens`. */
  layOut(size: Size, settings: Settings, mostTokens?: number): Layout;
}

export const FLAG: Rule = { wants: "true or false", takes: (value) => typeof value === "boolean" };

export const wholeNumber = (least: number, most: number): Rule => ({
  wants: `a whole number from ${least} to ${most}`,
  takes: (value) => typeof value === "number" && Number.isInteger(value) && value >= least && value <= most,
});

export const COMMON_RULES = { resample: wholeNumber(0, 3), do_resize: FLAG };

export const resize = (from: Size, size: Size, filter: Filter): Cut => ({ box: [0, 0, ...from], size, filter });

/** A tile with one token for each square of `side` pixels. */
export function gridTile(cut: Cut, side: number): Omit<Tile, "start"> {
  const [width, height] = cut.size;
  return { cuts: [cut], columns: width / side, length: (width / side) * (height / side) };
}

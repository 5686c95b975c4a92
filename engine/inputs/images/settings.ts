// The settings of a model's image processor: Transformers' defaults, the checkpoint's, and those laid over them.

import { isObject, type Json, type JsonObject } from "../../../common/json.ts";
import type { ProcessorKind, Vision } from "../../../models/metadata/vision.ts";
import type { Layout, Processor, Size } from "./processor.ts";
import { gemma3 } from "./processors/gemma3.ts";
import { gemma4 } from "./processors/gemma4.ts";
import { idefics3 } from "./processors/idefics3.ts";
import { pixtral } from "./processors/pixtral.ts";
import { qwen } from "./processors/qwen.ts";

/** `settings` are the checkpoint's, with the server's laid over them. */
export type ImageProcessor = Pick<Vision, "processor" | "settings"> & {
  /** The most tokens in a tile that the engine has memory for. */
  readonly largestTile?: number;
};

export const PROCESSORS: Readonly<Record<ProcessorKind, Processor>> = {
  idefics3,
  smolvlm: idefics3,
  qwen,
  gemma3,
  gemma4,
  pixtral,
};

/** These are for video and sound, or choose among Transformers' own ways to the same result. */
const NOT_FOR_IMAGES =
  /^(fps|num_frames|m(in|ax)_frames|do_sample_frames|(videos|audio)_kwargs.*|use_fast|backend|device|disable_grouping|return_tensors)$/;

type Entry = readonly [name: string, value: Json];

/** Those in an object come first, since Transformers lets `max_pixels` overrule `size`. Null is unset. */
function flatten({ images_kwargs: inner, ...outer }: JsonObject): Entry[] {
  const { size, ...rest } = { ...outer, ...(isObject(inner) ? inner : {}) };
  const all: Entry[] = Object.entries({
    size: typeof size === "number" ? { width: size, height: size } : (size ?? null),
    ...rest,
  });
  const within = ([name, value]: Entry): Entry[] =>
    isObject(value) ? Object.entries(value).map(([key, item]) => [`${name}.${key}`, item]) : [];
  const plain = all.filter((entry) => within(entry).length === 0);
  return [...all.flatMap(within), ...plain].filter(([, value]) => value !== null);
}

const own = <T>(table: Readonly<Record<string, T>> | undefined, name: string): T | undefined =>
  table && Object.hasOwn(table, name) ? table[name] : undefined;

const meaningOf = (processor: Processor, [name, value]: Entry): JsonObject =>
  own(processor.spellings, name)?.(value) ?? { [name]: value };

function laidOver(processor: Processor, settings: JsonObject, entries: readonly Entry[]): JsonObject {
  const result: JsonObject = Object.assign({ ...settings }, ...entries.map((entry) => meaningOf(processor, entry)));
  return Object.fromEntries(Object.entries(result).filter(([, value]) => value !== null));
}

function faultOf(processor: Processor, current: JsonObject, entry: Entry): string | undefined {
  const [name, value] = entry;
  const [key = name] = Object.keys(meaningOf(processor, entry));
  const rule = own(processor.rules, name) ?? own(processor.rules, key);
  const [sent, present] = [JSON.stringify(value), JSON.stringify(own(current, key))];
  if (sent === present || rule?.takes(value)) return undefined;
  const shown = sent.slice(0, 40).toWellFormed();
  if (rule) return `${name} must be ${rule.wants}, not ${shown}.`;
  if (present !== undefined) return `${name} is ${present} for this model's vision tower, and cannot be ${shown}.`;
  const known = Object.keys(processor.rules).join(", ");
  return `This model's image processor has no setting ${JSON.stringify(name.slice(0, 40))}. It has ${known}.`;
}

/** Lays a flag's or a request's settings over a processor's. One that cannot be followed is reported and left out. */
export function withSettings<T extends ImageProcessor>(
  vision: T,
  changes: JsonObject | undefined,
  report: (fault: string) => void,
): T {
  const processor = PROCESSORS[vision.processor];
  const settings = laidOver(processor, {}, flatten(vision.settings));
  const current = { ...processor.defaults, ...settings };
  const sound = flatten(changes ?? {}).filter((entry) => {
    if (NOT_FOR_IMAGES.test(entry[0])) return false;
    const fault = faultOf(processor, current, entry);
    if (fault) report(fault);
    return !fault;
  });
  return { ...vision, settings: laidOver(processor, settings, sound) };
}

/** `vision` must come from `withSettings`, which spells each setting in one way. */
export function layOut(vision: ImageProcessor, size: Size): Layout {
  const processor = PROCESSORS[vision.processor];
  return processor.layOut(size, { ...processor.defaults, ...vision.settings }, vision.largestTile);
}

// Reads a checkpoint's config.json, with `--hf-overrides` applied.

import { join } from "node:path";
import type { Json, JsonObject } from "../../common/json.ts";
import { isObject } from "../../common/json.ts";
import { JsonFields, parseJsonFields, readText } from "../files/json-fields.ts";

/** Python writes these bare, though JSON has no such values. */
const NOT_FINITE = /(?<=[:,[]\s*)(-?Infinity|NaN)(?=\s*[,\]}])/g;

/** The text model's part of config.json, in its newest spelling, with `--hf-overrides` laid over it. */
export function readConfig(folder: string, overrides: JsonObject): JsonFields {
  const path = join(folder, "config.json");
  const file = parseJsonFields(readText(path).replace(NOT_FINITE, "null"), path);
  const origin = Object.keys(overrides).length > 0 ? `${path} or --hf-overrides` : path;
  const { architectures = null } = { ...file.json, ...overrides };
  return new JsonFields({ ...merge(textConfig(file.json), textConfig(overrides)), architectures }, origin);
}

/** A multimodal wrapper keeps the text model's settings under `text_config`. */
export function textConfig({ text_config: inner, ...outer }: JsonObject): JsonObject {
  const merged = merge(gatherRope(outer), gatherRope(isObject(inner) ? inner : {}));
  // The head belongs to the wrapper, which may tie it whatever the inner config says.
  return outer.tie_word_embeddings === true ? { ...merged, tie_word_embeddings: true } : merged;
}

export function hasVisionConfig(folder: string, overrides: JsonObject): boolean {
  return isObject(readConfig(folder, overrides).get("vision_config"));
}

/** Fills the keys that config.json leaves to its class in Transformers. */
export function withDefaults(config: JsonFields, defaults: JsonObject): JsonFields {
  return new JsonFields(merge(defaults, config.json), config.origin);
}

function merge(base: JsonObject, over: JsonObject): JsonObject {
  const merged = new Map<string, Json>(Object.entries(base));
  for (const [key, value] of Object.entries(over)) {
    const under = merged.get(key);
    merged.set(key, isObject(under) && isObject(value) ? merge(under, value) : value);
  }
  return Object.fromEntries(merged);
}

/**
 * Transformers 4 spread the rope's settings over several keys, and 5 has `rope_parameters`, which Gemma splits by
 * kind of layer. A file and its overrides may use different spellings, so each is brought to one flat object.
 */
function gatherRope(config: JsonObject): JsonObject {
  const { rope_theta, rope_local_base_freq, partial_rotary_factor, rope_scaling, rope_parameters, ...rest } = config;
  const object = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});
  const { full_attention, sliding_attention, ...flat } = object(rope_parameters);
  const { type, ...rope } = { ...flat, ...object(full_attention), ...object(rope_scaling) } as JsonObject;
  const entries = Object.entries({
    rope_theta,
    partial_rotary_factor,
    sliding_theta: object(sliding_attention).rope_theta ?? rope_local_base_freq,
    sliding_type: object(sliding_attention).rope_type,
    rope_type: type ?? (rope_scaling === null ? "default" : undefined),
    ...rope,
  }).filter((entry): entry is [string, Json] => entry[1] !== undefined);
  return entries.length > 0 ? { ...rest, rope_parameters: Object.fromEntries(entries) } : rest;
}

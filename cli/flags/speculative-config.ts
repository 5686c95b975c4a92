// Reads the value of `--speculative-config`, the settings of speculative decoding.

import type { Speculation } from "../../engine/protocol/settings.ts";
import { integer, jsonObject } from "./readers.ts";

export interface SpeculativeConfig {
  readonly speculation: Speculation;
  readonly warnings: readonly string[];
}

const understood = ["method", "model", "num_speculative_tokens", "prompt_lookup_min", "prompt_lookup_max"];

/** Reads vLLM's JSON. Every method gives the same answers, so one that we lack is replaced and not refused. */
export function speculativeConfig(text: string): SpeculativeConfig {
  const config = jsonObject(text);
  const count = (key: string, least: number): number | undefined => {
    try {
      return config[key] == null ? undefined : integer(least, 128)(JSON.stringify(config[key]));
    } catch (error) {
      throw new Error(`${key} ${(error as Error).message}`);
    }
  };
  const speculation = {
    tokens: count("num_speculative_tokens", 0),
    shortestMatch: count("prompt_lookup_min", 1),
    longestMatch: count("prompt_lookup_max", 1),
  };
  if ((speculation.shortestMatch ?? 0) > (speculation.longestMatch ?? Number.POSITIVE_INFINITY)) {
    throw new Error("has a prompt_lookup_min above its prompt_lookup_max");
  }
  const method = config.method ?? config.model ?? "ngram";
  const warnings = Object.keys(config)
    .filter((key) => !understood.includes(key))
    .map((key) => `--speculative-config: ${JSON.stringify(key)} has no effect`);
  if (method !== "ngram")
    warnings.unshift(`--speculative-config: ${JSON.stringify(method)} is not available; using ngram`);
  return { speculation, warnings };
}

// Reads the value of `--speculative-config`, the settings of speculative decoding.

import type { JsonObject } from "../../common/json.ts";
import type { Speculation } from "../../engine/protocol/settings.ts";
import { integer, jsonObject } from "./readers.ts";

export interface SpeculativeConfig {
  /** Its `draft` is set once `draftModel` has been resolved. */
  readonly speculation: Speculation;
  readonly draftModel?: { readonly name: string; readonly revision?: string; readonly quantization?: string };
  readonly warnings: readonly string[];
  /** As it was given. */
  readonly json: JsonObject;
}

const understood = ["method", "model", "num_speculative_tokens", "prompt_lookup_min", "prompt_lookup_max"];
const ofDraftModel = ["revision", "quantization"];

/** With no method, vLLM goes by the model's name. It has a name for each architecture's MTP, and `mtp` for all. */
function methodOf(method: unknown, model: unknown): unknown {
  const inferred =
    typeof model !== "string" || /^\[?ngram\]?$/.test(model)
      ? "ngram"
      : /eagle|medusa/i.test(model)
        ? model
        : "draft_model";
  const named = method ?? (model === "mtp" ? model : inferred);
  return typeof named === "string" && /(^|_)mtp$/.test(named) ? "mtp" : named;
}

/** Reads vLLM's JSON. Every method gives the same answers, so one that we lack is replaced and not refused. */
export function speculativeConfig(text: string): SpeculativeConfig {
  const given = jsonObject(text);
  try {
    // vLLM takes dashes in these keys. Where one has a value that cannot be used, it is ignored with a warning.
    return readConfig(
      Object.fromEntries(Object.entries(given).map(([key, value]) => [key.replaceAll("-", "_"), value])),
    );
  } catch {
    return readConfig(given);
  }
}

function readConfig(config: JsonObject): SpeculativeConfig {
  const count = (key: string, least: number): number | undefined => {
    try {
      return config[key] == null ? undefined : integer(least, 128)(JSON.stringify(config[key]));
    } catch (error) {
      throw new Error(`${key} ${(error as Error).message}`);
    }
  };
  const method = methodOf(config.method, config.model);
  const tokens = count("num_speculative_tokens", 0);
  const speculation = {
    tokens,
    shortestMatch: count("prompt_lookup_min", 1),
    longestMatch: count("prompt_lookup_max", 1),
    ...(method === "mtp" && tokens !== 0 && { head: true }),
  };
  if ((speculation.shortestMatch ?? 0) > (speculation.longestMatch ?? Number.POSITIVE_INFINITY)) {
    throw new Error("has a prompt_lookup_min above its prompt_lookup_max");
  }
  const [name, revision, quantization] = ["model", ...ofDraftModel].map((key) =>
    typeof config[key] === "string" ? config[key] : undefined,
  );
  const draftModel = method === "draft_model" && name !== undefined ? { name, revision, quantization } : undefined;
  const warnings = Object.keys(config)
    .filter((key) => !understood.includes(key) && !(draftModel && ofDraftModel.includes(key)))
    .map((key) => `--speculative-config: ${JSON.stringify(key)} has no effect`);
  if (method !== "ngram" && method !== "mtp" && !draftModel) {
    const fault = method === "draft_model" ? 'needs a "model"' : "is not available";
    warnings.unshift(`--speculative-config: ${JSON.stringify(method)} ${fault}; using ngram`);
  }
  return { speculation, ...(draftModel && tokens !== 0 && { draftModel }), warnings, json: config };
}

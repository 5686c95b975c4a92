// Turns the flags and variables for images into settings. A value that cannot be used gets a warning and the default.

import { statSync } from "node:fs";
import { resolve } from "node:path";
import { isObject, type JsonObject } from "../../common/json.ts";
import { DEFAULT_RULES, type MediaRules } from "../../engine/inputs/media/rules.ts";
import type { mediaFlags } from "../flags/media-flags.ts";
import type { Values } from "../flags/parser.ts";
import { decimal, integer, jsonObject, oneOf, path, type Reader } from "../flags/readers.ts";

export interface MediaSettings {
  readonly rules: MediaRules;
  /** The flag that leaves the vision tower out, if one does. */
  readonly textOnly?: string;
  readonly processorArguments?: JsonObject;
  readonly cacheBytes?: number;
  readonly warnings: readonly string[];
}

/** By kind of media. vLLM takes a count, or an object with one, and once took `image=2,video=0`. */
function limits(text: string): Map<string, number> {
  const isPairs = /^\s*\w+\s*=/.test(text);
  const entries = isPairs ? text.split(",").map((pair) => pair.split("=")) : Object.entries(jsonObject(text));
  return new Map(
    entries.map(([kind = "", limit]) => {
      const count = isObject(limit) ? (limit.count ?? DEFAULT_RULES.imageLimit) : limit;
      return [kind.trim().toLowerCase(), integer(0)(String(count))];
    }),
  );
}

function folder(text: string): string {
  const whole = resolve(path(text));
  if (statSync(whole, { throwIfNoEntry: false })?.isDirectory()) return whole;
  throw new Error(`must name a folder, and ${whole} is none`);
}

const isOn = (text: string): boolean => ["1", "true"].includes(oneOf("0", "1", "false", "true")(text));

export function mediaSettings(values: Values<typeof mediaFlags>, environment = process.env): MediaSettings {
  const warnings: string[] = [];
  function read<T>(name: string, text: string | undefined, reader: Reader<T>): T | undefined {
    try {
      return text?.trim() ? reader(text) : undefined;
    } catch (error) {
      warnings.push(`${name} has no effect: it ${(error as Error).message}`);
      return undefined;
    }
  }
  const variable = <T>(name: string, reader: Reader<T>): T | undefined => read(name, environment[name], reader);

  const counts = read("--limit-mm-per-prompt", values["limit-mm-per-prompt"], limits);
  for (const [kind, count] of counts ?? []) {
    if (kind !== "image" && count > 0) warnings.push(`--limit-mm-per-prompt: ${JSON.stringify(kind)} has no effect`);
  }
  const imageLimit = counts?.get("image") ?? DEFAULT_RULES.imageLimit;
  const seconds = variable("VLLM_IMAGE_FETCH_TIMEOUT", decimal(0.001, 86_400));
  const gibibytes = read("--mm-processor-cache-gb", values["mm-processor-cache-gb"], decimal(0, 65_536));
  const noImages = imageLimit === 0 ? "--limit-mm-per-prompt.image 0" : undefined;
  return {
    rules: {
      imageLimit,
      takesProcessorArguments: values["trust-request-mm-kwargs"] ?? DEFAULT_RULES.takesProcessorArguments,
      domains: values["allowed-media-domains"]?.flat() ?? [],
      folder: read("--allowed-local-media-path", values["allowed-local-media-path"], folder),
      timeoutMs: seconds === undefined ? DEFAULT_RULES.timeoutMs : seconds * 1000,
      followsRedirects: variable("VLLM_MEDIA_URL_ALLOW_REDIRECTS", isOn) ?? DEFAULT_RULES.followsRedirects,
    },
    textOnly: values["language-model-only"] ? "--language-model-only" : noImages,
    processorArguments: read("--mm-processor-kwargs", values["mm-processor-kwargs"], jsonObject),
    cacheBytes: gibibytes === undefined ? undefined : Math.round(gibibytes * 2 ** 30),
    warnings,
  };
}

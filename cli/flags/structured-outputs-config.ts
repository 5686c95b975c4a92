// Reads the values of `--structured-outputs-config` and `--reasoning-config`.

import { jsonObject } from "./readers.ts";

export interface StructuredOutputsConfig {
  readonly compactJson?: boolean;
  readonly reasoningParser?: string;
  readonly warnings: readonly string[];
}

/** Keys that change answers in vLLM, with what to do here. */
const ADVICE = new Map([
  ["disable_additional_properties", '. Put "additionalProperties": false in the schema'],
  ["enable_in_reasoning", ". A format constrains the answer, and never the thought"],
]);

/** Whatever cannot be used is a warning, since this flag has never stopped a start. */
export function structuredOutputsConfig(text: string): StructuredOutputsConfig {
  let config: Omit<StructuredOutputsConfig, "warnings"> = {};
  const warnings: string[] = [];
  try {
    for (const [key, value] of Object.entries(jsonObject(text))) {
      if (key === "disable_any_whitespace" && typeof value === "boolean") config = { ...config, compactJson: value };
      else if (key === "reasoning_parser" && typeof value === "string") {
        config = { ...config, reasoningParser: value.trim() || undefined };
      } else {
        const setting = `${JSON.stringify(key)}: ${JSON.stringify(value)}`;
        warnings.push(`--structured-outputs-config: ${setting} has no effect${(value && ADVICE.get(key)) || ""}`);
      }
    }
  } catch (error) {
    warnings.push(`--structured-outputs-config has no effect: it ${(error as Error).message}`);
  }
  return { ...config, warnings };
}

export function reasoningConfig(text: string): Omit<StructuredOutputsConfig, "compactJson"> {
  const { reasoning_parser: name, ...others } = jsonObject(text);
  const advice = "The model's family sets the markers of a thought";
  return {
    reasoningParser: typeof name === "string" ? name.trim() || undefined : undefined,
    warnings: Object.keys(others).map((key) => `--reasoning-config: ${JSON.stringify(key)} has no effect. ${advice}`),
  };
}

// Lays the flags over a model's sampling defaults.

import { samplingDefaultsOf } from "../../models/checkpoint/defaults.ts";
import type { Log } from "../../models/files/progress.ts";
import type { ModelFile, SamplingDefaults } from "../../models/metadata/model-file.ts";
import type { ModelValues } from "./model-plan.ts";

/** As in vLLM, a `max_new_tokens` that the operator chose limits every request, and the model's own is only a default. */
export function samplingDefaults(
  file: Pick<ModelFile, "samplingDefaults">,
  values: ModelValues,
  log: Log,
): SamplingDefaults {
  const { "generation-config": source = "auto", "override-generation-config": overrides } = values;
  const chosen = { ...(typeof source === "object" && samplingDefaultsOf(source, log)), ...overrides?.defaults };
  const defaults = { ...(source === "auto" && file.samplingDefaults), ...chosen };
  if (defaults.maxTokens !== undefined && chosen.maxTokens === undefined) {
    log(
      `A request with no output limit ends at ${defaults.maxTokens} tokens, the max_new_tokens of the model's ` +
        "generation_config.json. --override-generation-config.max_new_tokens null lifts that",
    );
  }
  return { ...defaults, maxTokensCap: chosen.maxTokens, compactJson: values["structured-outputs-config"]?.compactJson };
}

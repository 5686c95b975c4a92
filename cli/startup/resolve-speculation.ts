// Fetches the draft model that `--speculative-config` names.

import { SetupError } from "../../common/setup-error.ts";
import type { Speculation } from "../../engine/protocol/settings.ts";
import { resolveModel } from "../../models/resolve.ts";
import { type SpeculativeConfig, speculativeConfig } from "../flags/speculative-config.ts";
import { log } from "../log.ts";
import type { ModelValues } from "./model-plan.ts";

/** `--speculative-config`, under the three flags that each set one of its keys. */
export function speculativeSettings(values: ModelValues): SpeculativeConfig | undefined {
  const keys = {
    method: values["spec-method"],
    model: values["spec-model"],
    num_speculative_tokens: values["spec-tokens"],
  };
  const given = Object.entries(keys).filter(([, value]) => value !== undefined);
  const config = values["speculative-config"];
  return given.length === 0
    ? config
    : speculativeConfig(JSON.stringify({ ...config?.json, ...Object.fromEntries(given) }));
}

/** Drafts change no answer, so one that cannot be had is a warning. */
export async function resolveSpeculation(values: ModelValues): Promise<Speculation | undefined> {
  const { speculation, draftModel } = speculativeSettings(values) ?? {};
  if (draftModel === undefined) return speculation;
  const { name, ...options } = draftModel;
  try {
    const hub = { token: values["hf-token"], cache: values["download-dir"] };
    const { path } = await resolveModel(name, { ...options, ...hub, textOnly: true, log });
    return { ...speculation, draft: path };
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    log(`Warning: --speculative-config is using ngram, since its draft model cannot be served. ${error.message}`);
    return speculation;
  }
}

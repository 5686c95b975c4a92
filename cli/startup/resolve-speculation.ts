// Fetches the draft model that `--speculative-config` names.

import { SetupError } from "../../common/setup-error.ts";
import type { Speculation } from "../../engine/protocol/settings.ts";
import { resolveModel } from "../../models/resolve.ts";
import { log } from "../log.ts";
import type { ModelValues } from "./model-plan.ts";

/** Drafts change no answer, so one that cannot be had is a warning. */
export async function resolveSpeculation(values: ModelValues): Promise<Speculation | undefined> {
  const { speculation, draftModel } = values["speculative-config"] ?? {};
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

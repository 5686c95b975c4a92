// Finds the served model that a request names.

import type { ServedAdapter } from "../../engine/frontend/adapters.ts";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import type { TextGenerator } from "../../engine/frontend/text-generator.ts";
import type { Caller } from "../../engine/inputs/caller.ts";
import { ApiError, invalid, quoted } from "../http/api-error.ts";

export interface Served {
  readonly model: ServedModel;
  /** The name to reply with. */
  readonly name: string;
  /** Set if the name is that of one of the model's LoRA adapters. */
  readonly adapter?: ServedAdapter;
}

/** Speech models come last, since clients take the first for chat. */
export function servedModels(models: readonly ServedModel[]): Served[] {
  const ordered = models.toSorted((a, b) => Number(Boolean(a.transcriber)) - Number(Boolean(b.transcriber)));
  return ordered.flatMap((model) => [
    ...model.names.map((name) => ({ model, name })),
    ...(model.adapters?.all ?? []).map((adapter) => ({ model, name: adapter.name, adapter })),
  ]);
}

/** A request that names no model gets the first, as in vLLM. */
export function modelNamed(models: readonly ServedModel[], name: string | undefined): Served {
  const served = servedModels(models);
  const found = served.find((candidate) => name === undefined || candidate.name === name);
  if (found) return found;
  const names = served.map((candidate) => JSON.stringify(candidate.name)).join(", ");
  const message = `The model ${name === undefined ? "" : `${quoted(name)} `}does not exist. This server has ${names || "none"}.`;
  throw new ApiError(404, message, { path: ["model"], code: "model_not_found" });
}

/** If the model is removed, it then stays until the caller has finished. */
export function findModel(models: readonly ServedModel[], name: string | undefined, caller: Caller): Served {
  const found = modelNamed(models, name);
  caller.model = found.model;
  return found;
}

export function findGenerator(
  models: readonly ServedModel[],
  asked: string | undefined,
  caller: Caller,
): Served & { generator: TextGenerator } {
  const { model, name, adapter } = findModel(models, asked, caller);
  if (!model.generator)
    throw invalid(["model"], `${quoted(name)} cannot generate text. Use a chat or completion model.`);
  return { model, name, generator: adapter?.generator ?? model.generator };
}

// Finds what a chat talks to: a server at a URL, or a model that this process serves for itself.

import { existsSync } from "node:fs";
import { baseUrl, type Endpoint, LOCAL_SERVER } from "../client/endpoint.ts";
import { firstModel } from "../client/first-model.ts";
import type { ModelValues } from "../startup/model-plan.ts";

export interface Partner extends AsyncDisposable {
  readonly endpoint: Endpoint;
  readonly model: string;
}

/** Whether an operand is a server's address. A page on the hub is a model, and a quant is never a bare number. */
export function isServer(operand: string): boolean {
  const typed = operand.trim();
  if (existsSync(typed) || /^(https?:\/\/)?(huggingface|hf)\.co\//.test(typed)) return false;
  return /^(\w+:\/\/|(localhost|\d+(\.\d+){3}|\[[\da-f:]+\]|[^/]+:\d+)(\/|$))/i.test(typed);
}

const LISTING_MS = 30_000;

export async function atUrl(url: string | undefined, key?: string, named?: string): Promise<Partner> {
  const endpoint = { base: baseUrl(url ?? LOCAL_SERVER), key };
  const ifAbsent = url === undefined ? "Start one with plumbline serve, or run plumbline chat MODEL." : undefined;
  const model = named ?? (await firstModel({ ...endpoint, signal: AbortSignal.timeout(LISTING_MS) }, ifAbsent));
  return { endpoint, model, async [Symbol.asyncDispose]() {} };
}

/** It listens on no port. If this process is killed, the engine ends with it. */
export async function ownModel(source: string, values: ModelValues, named?: string): Promise<Partner> {
  const [{ planModels }, { openModels }, { appOf }] = await Promise.all([
    import("../startup/model-plan.ts"),
    import("../startup/open-models.ts"),
    import("../startup/open-app.ts"),
  ]);
  const models = await openModels(planModels([source], values));
  const app = await appOf(models, values);
  return {
    endpoint: { base: "http://plumbline/v1", transport: (url, request) => app(new Request(url, request)) },
    model: named ?? models[0]?.names[0] ?? source,
    async [Symbol.asyncDispose]() {
      await Promise.all(models.map((model) => model.close()));
    },
  };
}

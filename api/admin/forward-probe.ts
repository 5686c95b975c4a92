// Has a model's engine run a forward pass, for /health_generate. However many ask, an engine has one at a time.

import { setTimeout as sleep } from "node:timers/promises";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import { ApiError } from "../http/api-error.ts";

/** The route needs no key, so a pass that succeeded answers for this long. */
const FRESH_MS = 1000;

export class ForwardProbes {
  private readonly latest = new WeakMap<ServedModel, Promise<void>>();

  /** Throws a 503. A pass that is late is left running, for whoever asks next. */
  async check(model: ServedModel, seconds: number): Promise<void> {
    const { promise: late, reject } = Promise.withResolvers<never>();
    const message = `The engine for ${model.names[0]} did not run the model within ${seconds} s.`;
    const timer = setTimeout(() => reject(new ApiError(503, message, { code: "probe_timeout" })), seconds * 1000);
    await Promise.race([this.latest.get(model) ?? this.start(model), late]).finally(() => clearTimeout(timer));
  }

  private start(model: ServedModel): Promise<void> {
    const pass = model.engine.order("probe").catch((error: Error) => {
      if (model.idle) return;
      throw new ApiError(503, `${model.names[0]} could not run. ${error.message}.`, { code: "probe_failed" });
    });
    this.latest.set(model, pass);
    const forget = (): boolean => this.latest.delete(model);
    pass.then(() => sleep(FRESH_MS, undefined, { ref: false })).then(forget, forget);
    return pass;
  }
}

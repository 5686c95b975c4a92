// The engine core of a model that embeds or reranks. One step is one forward pass.

import type { Update } from "../../protocol/messages.ts";
import type { PoolingInput } from "../../protocol/pooling-job.ts";
import { type EngineStats, idleStats, observe } from "../../protocol/stats.ts";
import type { Profile } from "../profile.ts";
import type { LoadedPooler } from "./load.ts";
import { PassPlanner } from "./pass-planner.ts";

export class PoolingEngine {
  private readonly planner: PassPlanner;
  private readonly counters = { ...idleStats };

  constructor(
    private readonly loaded: LoadedPooler,
    byPriority = false,
  ) {
    this.planner = new PassPlanner(loaded.limits, (slot) => loaded.pooler.clear(slot), byPriority);
  }

  get busy(): boolean {
    return this.planner.busy;
  }

  get stats(): EngineStats {
    return { ...this.counters, running: Number(this.busy) };
  }

  /** Runs a short input. Only while it is not busy, when every slot is free. */
  probe(): void {
    const { pooler } = this.loaded;
    pooler.run([{ tokens: [0], start: 0, end: 1, slot: 0 }]);
    pooler.clear(0);
  }

  submit(id: number, inputs: readonly PoolingInput[]): void {
    this.planner.add(id, inputs);
  }

  cancel(id: number): void {
    this.planner.cancel(id);
  }

  step(profile: Profile, send: (updates: Update[]) => void): "worked" {
    profile.lap("between");
    const pass = this.planner.plan();
    const tokens = pass.reduce((sum, { start, end }) => sum + end - start, 0);
    profile.count(tokens);
    observe(this.counters, "stepTokens", tokens);
    profile.lap("plan");
    const results = this.loaded.pooler.run(pass);
    profile.lap("forward");
    const ended = pass.filter(({ end, tokens }) => end === tokens.length);
    const updates = ended.map(({ id }, index) => {
      const { buffer, byteOffset, byteLength } = results[index] as Float32Array;
      return { id, pooled: new Uint8Array(buffer, byteOffset, byteLength).toBase64() };
    });
    if (updates.length > 0) send(updates);
    for (const stretch of ended) this.planner.release(stretch);
    profile.lap("report");
    return "worked";
  }
}

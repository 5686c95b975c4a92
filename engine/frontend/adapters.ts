// A model's LoRA adapters by name: loading, replacing and unloading them while their requests run on.

import { SetupError } from "../../common/setup-error.ts";
import type { AdapterClient } from "../client/engine-client.ts";
import { RequestMetrics } from "../metrics/request-metrics.ts";
import type { AdapterFile } from "../protocol/job.ts";
import { Refusal } from "../refusal.ts";
import type { AdapterUse, TextGenerator } from "./text-generator.ts";

/** Each holds an open file, and a set of series in /metrics. */
export const MOST_ADAPTERS = 256;
/** /metrics lists names with commas between. */
export const ADAPTER_NAME = /^[^,\p{Cc}\p{Cs}]{1,256}$/u;

export interface AdapterRequest {
  readonly name: string;
  /** A folder, a file, or a name on the hub. */
  readonly path: string;
  /** The checkpoint that it was trained on. */
  readonly base?: string;
}

/** A converted adapter's file, which stays as it is until it is closed. */
export interface HeldAdapter {
  readonly path: string;
  readonly bytes: number;
  close(): void;
}

export interface AdapterOptions {
  readonly client: AdapterClient;
  /** How many may be in memory at once, as vLLM's metric gives it. */
  readonly slots: number;
  /** Rejects with a SetupError if the adapter cannot be served. */
  convert(request: AdapterRequest): Promise<HeldAdapter>;
}

export class ServedAdapter implements AdapterUse {
  readonly generator: TextGenerator;
  /** How many requests are using it. */
  requests = 0;
  private isRetired = false;

  constructor(
    readonly name: string,
    readonly root: string,
    readonly file: AdapterFile,
    readonly metrics: RequestMetrics,
    generatorFor: (use: AdapterUse) => TextGenerator,
    private readonly free: () => void,
  ) {
    this.generator = generatorFor(this);
  }

  lease(): () => void {
    if (this.isRetired && this.requests === 0) {
      throw new Refusal(`The adapter ${JSON.stringify(this.name)} has just been unloaded.`, [], "model_not_found");
    }
    this.requests++;
    let isHeld = true;
    return () => {
      if (isHeld && --this.requests === 0 && this.isRetired) this.free();
      isHeld = false;
    };
  }

  /** The requests that it has carry on. */
  retire(): void {
    this.isRetired = true;
    if (this.requests === 0) this.free();
  }
}

export class Adapters {
  private readonly byName = new Map<string, ServedAdapter>();
  /** Unloaded ones count until their last request ends. */
  private held = 0;

  constructor(
    readonly options: AdapterOptions,
    private readonly contextLength: number,
    private readonly generatorFor: (use: AdapterUse) => TextGenerator,
  ) {}

  get all(): ServedAdapter[] {
    return [...this.byName.values()];
  }

  /** Replaces any of the same name, once the engine has taken the new one. `converted` saves converting it. */
  async load(request: AdapterRequest, converted?: HeldAdapter): Promise<void> {
    const { name, path } = request;
    const { client, convert } = this.options;
    if (this.held >= MOST_ADAPTERS) throw new SetupError(`A model takes ${MOST_ADAPTERS} adapters. Unload one first.`);
    const held = converted ?? (await convert(request));
    const file = await client.loadAdapter(held.path).catch((error: Error) => {
      held.close();
      throw new SetupError(`The adapter ${path} cannot be served. ${error.message}.`);
    });
    this.held++;
    const old = this.byName.get(name);
    const metrics = old?.metrics ?? new RequestMetrics(this.contextLength);
    const free = (): void => {
      client.forgetAdapter(file);
      held.close();
      this.held--;
    };
    this.byName.set(name, new ServedAdapter(name, path, file, metrics, this.generatorFor, free));
    old?.retire();
  }

  /** False if it has none of that name. */
  unload(name: string): boolean {
    this.byName.get(name)?.retire();
    return this.byName.delete(name);
  }
}

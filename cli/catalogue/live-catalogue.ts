// The list of served models of a server whose admin may add and remove them.

import { type Catalogue, type CatalogueEntry, type ModelOrder, OrderRefused } from "../../engine/frontend/catalogue.ts";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import { log } from "../log.ts";
import type { ModelPlan } from "../startup/model-plan.ts";

export interface Loader {
  plan(order: ModelOrder): ModelPlan;
  open(plan: ModelPlan, signal: AbortSignal): Promise<ServedModel>;
}

interface Held {
  readonly plan: ModelPlan;
  /** Absent while it loads. */
  model?: ServedModel;
}

export class LiveCatalogue implements Catalogue {
  private readonly held: Set<Held>;
  private readonly closing = new AbortController();
  private lastLoad: Promise<unknown> = Promise.resolve();

  /** It changes `models` in place. `plans` are theirs, in the same order. */
  constructor(
    private readonly models: ServedModel[],
    plans: readonly ModelPlan[],
    private readonly loader: Loader,
  ) {
    this.held = new Set(plans.map((plan, index) => ({ plan, model: models[index] })));
  }

  get entries(): CatalogueEntry[] {
    return [...this.held].map((held) => this.entryOf(held));
  }

  async add(order: ModelOrder): Promise<CatalogueEntry> {
    const held: Held = { plan: this.loader.plan(order) };
    this.checkNames(held.plan.names);
    this.held.add(held);
    // One at a time, since each is sized to the memory that the others leave.
    const loaded = this.lastLoad.then(() => this.load(held));
    this.lastLoad = loaded.catch(() => {});
    await loaded;
    return this.entryOf(held);
  }

  async remove<Result>(model: ServedModel, drain: () => Promise<Result>): Promise<Result> {
    this.models.splice(this.models.indexOf(model), 1);
    log(`Removing ${model.names.join(", ")}, once its requests have finished`);
    try {
      return await drain();
    } finally {
      await model.close();
      for (const held of this.held) if (held.model === model) this.held.delete(held);
      log(`Removed ${model.names.join(", ")}`);
    }
  }

  /** Gives up the loads under way, and takes no more. */
  stopLoading(): void {
    this.closing.abort();
  }

  /** Closes every model, even one that is draining. */
  async close(): Promise<void> {
    this.stopLoading();
    await this.lastLoad;
    await Promise.all([...this.held].map(({ model }) => model?.close()));
  }

  /** A model that is draining has given up its names, so that its successor can take them at once. */
  private checkNames(names: readonly string[]): void {
    const loading = [...this.held].flatMap(({ plan, model }) => (model ? [] : plan.names));
    const adapters = this.models.flatMap((model) => model.adapters?.all.map(({ name }) => name) ?? []);
    const used = [...loading, ...adapters, ...this.models.flatMap((model) => model.names)];
    const taken = names.find((name) => used.includes(name));
    if (taken === undefined) return;
    const advice = "Remove that model first, or give another served_model_name.";
    throw new OrderRefused("model_name_taken", `The name ${JSON.stringify(taken)} is in use. ${advice}`);
  }

  private async load(held: Held): Promise<void> {
    const { plan } = held;
    const { signal } = this.closing;
    try {
      signal.throwIfAborted();
      log(`Adding ${JSON.stringify(plan.source)}`);
      held.model = await this.loader.open(plan, signal);
    } catch (error) {
      this.held.delete(held);
      if (!signal.aborted) log(`${JSON.stringify(plan.source)} was not added. ${(error as Error).message}`);
      throw error;
    }
    this.models.push(held.model);
    log(`Serving ${plan.names.join(", ")} (family: ${held.model.family})`);
  }

  private entryOf({ plan: { source, names }, model }: Held): CatalogueEntry {
    if (!model) return { source, names, state: "loading" };
    if (!this.models.includes(model)) return { source, names, state: "draining" };
    return { source, names, state: model.idle ? "idle" : model.healthy ? "ready" : "down" };
  }
}

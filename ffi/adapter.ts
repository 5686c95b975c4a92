// Binds a LoRA adapter: pairs of F16 matrices, whose products are added to those of a model's own.

import type { Context } from "./context.ts";
import { cString, failure, native } from "./library.ts";
import type { Model } from "./model.ts";
import { NativeError } from "./native-error.ts";
import type { Handle } from "./symbols.ts";

/** Call it before making a context that will take adapters. */
export function expectAdapters(): void {
  native().pl_adapters_expect();
}

export class Adapter {
  readonly handle: Handle;

  /** Allocates a pair for each of the model's tensors that `ranks` names. All must then be filled. */
  constructor(model: Model, ranks: ReadonlyMap<string, number>) {
    const library = native();
    this.handle = library.pl_adapter_new(model.handle);
    try {
      for (const [name, rank] of ranks) {
        if (!library.pl_adapter_declare(this.handle, cString(name), rank, ranks.size)) throw failure(name);
      }
      if (!library.pl_adapter_allocate(this.handle)) throw failure("There is no memory for it");
    } catch (error) {
      this.free();
      throw error;
    }
  }

  fill(context: Context, name: string, a: Uint8Array, b: Uint8Array): void {
    if (native().pl_adapter_fill(this.handle, context.handle, cString(name), a, a.length, b, b.length)) return;
    throw new NativeError(`Its pair for ${name} does not fit that tensor`);
  }

  /** No context may be using it. */
  free(): void {
    native().pl_adapter_free(this.handle);
  }
}

/** Sets the adapter of the passes to come. If it throws, as for one that the graph would skip, set another. */
export function adapt(context: Context, adapter: Adapter | undefined): void {
  if (!native().pl_context_adapt(context.handle, adapter?.handle ?? 0n)) throw failure("It cannot be applied");
}

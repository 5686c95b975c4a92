// Binds the pool of compute threads.

import { native } from "./library.ts";
import type { Handle } from "./symbols.ts";

/** The threads that run forward passes and sampling. They last as long as the process. */
export class Threads {
  readonly handle: Handle;

  constructor(readonly count: number) {
    this.handle = native().pl_threads_new(count);
  }
}

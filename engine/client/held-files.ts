// Keeps a model's files open, so that every engine process loads the same weights whatever becomes of their names.

import { closeSync, fstatSync, openSync } from "node:fs";
import { SetupError } from "../../common/setup-error.ts";
import { partsOf } from "../../models/gguf/choose.ts";

interface Held {
  readonly path: string;
  readonly descriptor: number;
  readonly mark: string;
}

/** Not the time of the last change of status, which removing or renaming the file moves too. */
function markOf(descriptor: number): string {
  const { size, mtimeMs } = fstatSync(descriptor);
  return `${size} ${mtimeMs}`;
}

function reading<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new SetupError(`${path} can no longer be read (${(error as Error).message}). Start the server again.`);
  }
}

export class HeldFiles {
  private readonly files: Held[];

  constructor(first: string, tower?: string) {
    this.files = [...partsOf(first), ...(tower === undefined ? [] : [tower])].map((path) =>
      reading(path, () => {
        const descriptor = openSync(path, "r");
        return { path, descriptor, mark: markOf(descriptor) };
      }),
    );
  }

  /** One for each part in order, and then the vision tower's. */
  get descriptors(): number[] {
    return this.files.map(({ descriptor }) => descriptor);
  }

  /** An open file outlasts being removed or replaced, but not being written over. */
  checkUnchanged(): void {
    const changed = this.files.find(({ path, descriptor, mark }) => reading(path, () => markOf(descriptor)) !== mark);
    if (changed === undefined) return;
    throw new SetupError(
      `${changed.path} was written to after the server opened it, so it may hold other weights. Start the server again to serve it.`,
    );
  }

  close(): void {
    for (const { descriptor } of this.files.splice(0)) closeSync(descriptor);
  }
}

// The keys of a flag and of a file, of which the file is read again when it changes.

import { readFile, stat } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { KeyRing } from "../../api/http/key-guard.ts";
import { type KeyFile, parseKeys } from "../flags/key-file.ts";
import { log } from "../log.ts";

const POLL_MS = 500;

/** Undefined for a pipe, which can be read only once. */
async function textOf(path: string): Promise<string | Error | undefined> {
  try {
    if (!(await stat(path)).isFile()) return undefined;
    return new TextDecoder("utf-8", { fatal: true }).decode(await readFile(path));
  } catch (error) {
    return new Error(`${path} cannot be read as UTF-8 text: ${(error as Error).message}`);
  }
}

/**
 * It polls the path's content, because a watch on the file misses renames, Kubernetes' swaps of a link to its folder,
 * and changes on a network file system.
 */
export class KeySource extends KeyRing {
  /** What the last poll found, and what was last acted on. */
  private seen: string | undefined;
  private settled: string | undefined;

  constructor(
    private readonly given: readonly string[] = [],
    private readonly file?: KeyFile,
    private readonly say: (line: string) => void = log,
  ) {
    // A key that is in both places has its name.
    super([...(file?.keys ?? []), ...given]);
    this.seen = this.settled = file?.text;
  }

  /** Polls for as long as something else keeps the process running. */
  async watch(): Promise<void> {
    while (this.file) {
      await this.poll();
      await sleep(POLL_MS, undefined, { ref: false });
    }
  }

  /** A change counts once two polls agree, so that half a key in a file that is being written is never a key. */
  async poll(): Promise<void> {
    const found = this.file && (await textOf(this.file.path));
    if (!this.file || found === undefined) return;
    const isSteady = `${found}` === this.seen;
    this.seen = `${found}`;
    if (!isSteady || this.seen === this.settled) return;
    this.settled = this.seen;
    try {
      if (found instanceof Error) throw found;
      const keys = parseKeys(found, this.file.path);
      this.replace([...keys, ...this.given]);
      this.say(`Read ${this.file.path} again. Keys in it: ${keys.length}`);
    } catch (error) {
      this.say(`Warning: the keys stay as they were, because ${(error as Error).message}`);
    }
  }
}

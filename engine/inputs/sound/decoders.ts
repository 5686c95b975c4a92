// Decodes uploaded sound, a few files at a time. Clients take turns, and a decoder is kept for short files.

import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { decodeSound, SoundFault } from "../../../ffi/sound.ts";
import type { Caller } from "../caller.ts";
import { MOST_THREADS, type Queued, TaskQueue } from "../task-queue.ts";
import { checkStart, refusal, refusalOf, START_BYTES } from "./refusals.ts";

export const SAMPLE_RATE = 16_000;
export const SAMPLE_BYTES = 2;
/** A file over this may take seconds. */
const HEAVY_BYTES = 2 ** 20;
/** How long a decoder may give nothing. A large file may have much to pass over before its sound. */
const patienceMs = (bytes: number): number => 1000 * (10 + Math.floor(bytes / (20 * 2 ** 20)));

export interface SoundFile {
  readonly path: string;
  readonly size: number;
}

interface Turn extends Queued {
  begin(): void;
}

export class SoundDecoders {
  private readonly queue = new TaskQueue<Turn>();
  private readonly running = new Set<Turn>();

  constructor(
    private readonly mostSeconds: number,
    private readonly mostRunning: number = MOST_THREADS,
  ) {}

  /** Gives `write` the file's samples, 16-bit and mono, and counts them. Throws a Refusal for a bad file. */
  async decode(
    file: SoundFile,
    write: (samples: Uint8Array) => Promise<void>,
    { client, signal }: Pick<Caller, "client" | "signal">,
  ): Promise<number> {
    checkStart((await buffer(createReadStream(file.path, { end: START_BYTES - 1 }))).toString("latin1"));
    signal.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const turn: Turn = { client, weight: file.size > HEAVY_BYTES ? "heavy" : "light", begin: resolve };
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    this.queue.add(turn);
    this.dispatch();
    try {
      await promise;
      return await this.run(file, write, signal);
    } catch (error) {
      throw error instanceof SoundFault ? refusalOf(error) : error;
    } finally {
      signal.removeEventListener("abort", abort);
      this.queue.delete(turn);
      this.running.delete(turn);
      this.dispatch();
    }
  }

  private dispatch(): void {
    while (this.running.size < this.mostRunning) {
      const turn = this.queue.next([...this.running]);
      if (!turn) return;
      this.queue.delete(turn);
      this.running.add(turn);
      turn.begin();
    }
  }

  private async run(
    file: SoundFile,
    write: (samples: Uint8Array) => Promise<void>,
    signal: AbortSignal,
  ): Promise<number> {
    let samples = 0;
    for await (const piece of decodeSound(file.path, patienceMs(file.size), signal)) {
      samples += piece.length / SAMPLE_BYTES;
      if (samples > this.mostSeconds * SAMPLE_RATE) {
        const advice = "Send it in parts, or raise the server's VLLM_MAX_AUDIO_DECODE_DURATION_S.";
        throw refusal(`The sound is longer than the limit of ${this.mostSeconds} s. ${advice}`);
      }
      await write(piece);
    }
    if (samples === 0) throw refusal("The file holds no sound: its length is 0 s. Record it again.");
    return samples;
  }
}

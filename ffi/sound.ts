// Runs the program that decodes sound files, ffi/rust/src/sound/, and reads its samples and its faults.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { clearTimeout, setTimeout } from "node:timers";
import { coreFolder } from "./library.ts";
import { NativeError } from "./native-error.ts";

export const SOUND_PROGRAM = "plumbline-sound";

/** What is wrong with a file. The message is a codec's name or a parser's complaint, and may be empty. */
export class SoundFault extends Error {
  constructor(
    readonly kind: "format" | "track" | "codec" | "damaged",
    detail: string,
  ) {
    super(detail);
  }
}

const STATUS = { fault: 2, panic: 101 };
const CRASHES = ["SIGABRT", "SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"];

/**
 * A file's sound as 16-bit samples, mono at 16 kHz, in pieces of any length. It is decoded no faster than it is read.
 * Throws a SoundFault, also if the decoder gives nothing for `patienceMs`.
 */
export async function* decodeSound(path: string, patienceMs: number, signal: AbortSignal): AsyncGenerator<Uint8Array> {
  signal.throwIfAborted();
  const child = spawn(join(coreFolder(), SOUND_PROGRAM), [path], { stdio: ["ignore", "pipe", "pipe"] });
  await once(child, "spawn");
  const ended = Promise.all([once(child, "exit"), text(child.stderr)]);
  const kill = (): void => void child.kill("SIGKILL");
  let isStuck = false;
  const watch = (): NodeJS.Timeout =>
    setTimeout(() => {
      isStuck = true;
      kill();
    }, patienceMs);
  let timer = watch();
  signal.addEventListener("abort", kill);
  try {
    signal.throwIfAborted();
    for await (const samples of child.stdout) {
      clearTimeout(timer);
      yield samples;
      timer = watch();
    }
    const [[status, cause], complaint] = await ended;
    signal.throwIfAborted();
    if (status === 0) return;
    if (isStuck) throw new SoundFault("damaged", `no sound came of it in ${patienceMs / 1000} s`);
    if (status === STATUS.panic || CRASHES.includes(cause)) throw new SoundFault("damaged", "");
    if (status !== STATUS.fault) throw new NativeError(`The sound decoder failed: ${complaint.trim() || cause}`);
    const [kind, ...words] = complaint.trim().split(" ");
    throw new SoundFault(kind as SoundFault["kind"], words.join(" "));
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", kill);
    kill();
    await ended;
  }
}

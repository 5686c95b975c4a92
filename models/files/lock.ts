// A lock between processes, which recovers from a holder that was killed.
// It only saves two processes from doing the same work. Correctness does not depend on it: results appear by
// rename, once whole. It is a link whose target names its holder, since that is made and read in one step.

import {
  existsSync,
  lstatSync,
  lutimesSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const HEARTBEAT_MS = 3000;
const SILENCE_MS = 30_000;

/** The boot and container within which process ids mean the same. */
function processSpace(): string {
  if (!existsSync("/proc/self/ns/pid")) return "";
  return `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()}/${readlinkSync("/proc/self/ns/pid")}`;
}

/** Ids are reused, so a process is known by its start time too. */
function describeProcess(pid: number | string): string {
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, "utf8")) ?? "";
  const [state, ...fields] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  return `${pid} ${state === "Z" ? "ended" : fields[18]} ${processSpace()}`;
}

/** For files that another process may remove at any moment. */
function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (!["ENOENT", "ESRCH"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
    return undefined;
  }
}

/** A local holder is checked in /proc. One on another machine or in another container must refresh the lock. */
function isAlive(path: string, holder: string): boolean {
  const [pid = "", , space] = holder.split(" ");
  if (space && space === processSpace()) return holder === describeProcess(pid);
  return Date.now() - (attempt(() => lstatSync(path).mtimeMs) ?? 0) < SILENCE_MS;
}

/** Whether a live process has the lock. A dead one's is removed. */
export function isHeld(path: string): boolean {
  const readHolder = (): string | undefined => attempt(() => readlinkSync(path));
  const holder = readHolder();
  if (holder === undefined) return false;
  if (isAlive(path, holder) || readHolder() !== holder) return true;
  rmSync(path, { force: true });
  return false;
}

/** Takes the lock, calling `onWait` once if another process has it. */
export async function lock(path: string, onWait: () => void): Promise<Disposable> {
  mkdirSync(dirname(path), { recursive: true });
  for (let waited = false; !tryLock(path); waited = true) {
    if (!waited) onWait();
    await sleep(100);
  }
  const heartbeat = setInterval(() => attempt(() => lutimesSync(path, new Date(), new Date())), HEARTBEAT_MS);
  const release = (): void => {
    clearInterval(heartbeat);
    process.off("exit", release);
    rmSync(path, { force: true });
  };
  // The next container could not tell that this one has ended, and would wait for the heartbeat to lapse.
  process.on("exit", release);
  return { [Symbol.dispose]: release };
}

function tryLock(path: string): boolean {
  try {
    symlinkSync(describeProcess(process.pid), path);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    return !isHeld(path) && tryLock(path);
  }
}

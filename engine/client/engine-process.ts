// Spawns one engine process, exchanges messages with it, and kills it if it hangs.

import { type ChildProcess, spawn } from "node:child_process";
import { SetupError } from "../../common/setup-error.ts";
import { engineCommand, type FromEngine, type Order, type ToEngine, type Update } from "../protocol/messages.ts";
import type { EngineFacts, EngineSettings } from "../protocol/settings.ts";
import { type EngineStats, idleStats } from "../protocol/stats.ts";
import { ownCommand, ownProgram } from "./own-command.ts";
import { type Patience, Watchdog, workDone } from "./watchdog.ts";

/** The first descriptor after the standard three and the channel. */
const firstInherited = 4;

export class EngineProcess {
  readonly ready: Promise<EngineFacts>;
  /** Says how it ended. */
  readonly exited: Promise<string>;
  stats: EngineStats = idleStats;
  /** Known before the weights load. */
  onGpu = false;
  hung = false;
  private readonly child: ChildProcess;
  private watchdog: Watchdog | undefined;
  private isLoaded = false;
  /** The orders that have not been answered, oldest first. */
  private readonly orders: PromiseWithResolvers<void>[] = [];

  /** The load is watched only if there is a `patience` for it. `settings.descriptors` are this process's own. */
  constructor(settings: EngineSettings, onUpdates: (updates: readonly Update[]) => void, patience?: Patience) {
    const { descriptors } = settings;
    this.watchdog = patience && new Watchdog(patience);
    // Whatever native code prints goes to stderr. Messages have a channel of their own.
    this.child = spawn(ownProgram, ownCommand(engineCommand), {
      argv0: process.execPath,
      stdio: ["ignore", 2, 2, "ipc", ...Object.values(descriptors ?? {})],
    });
    this.exited = new Promise((resolve) => {
      this.child.on("error", (error) => resolve(error.message));
      this.child.on("exit", (code, signal) => {
        resolve(this.hung ? "no sign of progress" : signal === null ? `exit code ${code}` : `signal ${signal}`);
      });
    });
    this.ready = new Promise((resolve, reject) => {
      this.child.on("message", (message: FromEngine) => {
        if (message.type === "step") {
          this.watchdog?.heard();
          this.stats = message.stats;
          onUpdates(message.updates);
          if (message.obeyed) this.orders.shift()?.resolve();
        } else if (message.type === "ready") resolve(message.facts);
        else if (message.type === "loading") this.onGpu = message.onGpu;
        else reject(new SetupError(message.reason));
      });
      void this.exited.then((how) => {
        for (const order of this.orders.splice(0)) order.reject(new Error(`The engine stopped with ${how}`));
        const memory = this.hung ? "Check the disk that it is on" : "If memory ran out, lower --max-model-len";
        const advice = `${memory}${this.onGpu ? "; if the GPU failed, try --device cpu" : ""}. PLUMBLINE_LOG=debug shows libllama's log.`;
        reject(new SetupError(`The engine stopped with ${how} while loading ${settings.path}. ${advice}`));
      });
    });
    this.ready.then(
      () => {
        [this.watchdog, this.isLoaded] = [new Watchdog(), true];
      },
      () => this.kill(),
    );
    this.watch();
    const inherited =
      descriptors && Object.fromEntries(Object.keys(descriptors).map((path, index) => [path, firstInherited + index]));
    this.send({ type: "load", settings: { ...settings, descriptors: inherited } });
  }

  /** A message to a process that has died is lost. Its exit is reported anyway. */
  send(message: ToEngine): void {
    if (this.child.connected) this.child.send(message, () => {});
  }

  /** Rejects if the process ends first. */
  order(order: Order): Promise<void> {
    const answer = Promise.withResolvers<void>();
    this.orders.push(answer);
    this.send({ type: "order", order });
    return answer.promise;
  }

  /** SIGKILL is safe, since the engine holds nothing that outlives it. */
  async kill(): Promise<void> {
    this.child.kill("SIGKILL");
    await this.exited;
  }

  private watch(): void {
    const timer = setInterval(() => {
      // In a load, the main thread may wait for others that do the work.
      const work = workDone(this.child.pid, this.isLoaded ? "main thread" : "process");
      this.hung ||= this.watchdog?.isHung(work) ?? false;
      if (this.hung) this.child.kill("SIGKILL");
    }, 1000);
    void this.exited.then(() => clearInterval(timer));
  }
}

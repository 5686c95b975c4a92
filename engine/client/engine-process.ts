// Spawns one engine process, exchanges messages with it, and kills it if it hangs.

import { type ChildProcess, spawn } from "node:child_process";
import { fileURLToPath } from "node:url";
import { SetupError } from "../../common/setup-error.ts";
import { embedded } from "../../ffi/embedded.ts";
import { engineCommand, type FromEngine, type ToEngine, type Update } from "../protocol/messages.ts";
import type { EngineFacts, EngineSettings } from "../protocol/settings.ts";
import { type EngineStats, idleStats } from "../protocol/stats.ts";
import { Watchdog, workDone } from "./watchdog.ts";

function commandLine(): string[] {
  if (embedded !== undefined) return [engineCommand];
  const entry = fileURLToPath(new URL("../../server.ts", import.meta.url));
  return [...("deno" in process.versions ? ["run", "--allow-all"] : []), entry, engineCommand];
}

export class EngineProcess {
  readonly ready: Promise<EngineFacts>;
  /** Says how it ended. */
  readonly exited: Promise<string>;
  stats: EngineStats = idleStats;
  private readonly child: ChildProcess;
  private readonly watchdog = new Watchdog();
  private hung = false;

  constructor(settings: EngineSettings, onUpdates: (updates: readonly Update[]) => void) {
    // Whatever native code prints goes to stderr. Messages have a channel of their own.
    this.child = spawn(process.execPath, commandLine(), { stdio: ["ignore", 2, 2, "ipc"] });
    this.exited = new Promise((resolve) => {
      this.child.on("error", (error) => resolve(error.message));
      this.child.on("exit", (code, signal) => {
        resolve(this.hung ? "no sign of progress" : signal === null ? `exit code ${code}` : `signal ${signal}`);
      });
    });
    this.ready = new Promise((resolve, reject) => {
      this.child.on("message", (message: FromEngine) => {
        if (message.type === "step") {
          this.watchdog.heard();
          this.stats = message.stats;
          onUpdates(message.updates);
        } else if (message.type === "ready") resolve(message.facts);
        else reject(new SetupError(message.reason));
      });
      void this.exited.then((how) => {
        const advice =
          "If memory ran out, lower --max-model-len; if CUDA failed, try --device cpu. PLUMBLINE_LOG=debug shows libllama's log.";
        reject(new SetupError(`The engine stopped with ${how} while loading ${settings.path}. ${advice}`));
      });
    });
    this.ready.then(
      () => this.watch(),
      () => this.kill(),
    );
    this.send({ type: "load", settings });
  }

  /** A message to a process that has died is lost. Its exit is reported anyway. */
  send(message: ToEngine): void {
    if (this.child.connected) this.child.send(message, () => {});
  }

  /** SIGKILL is safe, since the engine holds nothing that outlives it. */
  async kill(): Promise<void> {
    this.child.kill("SIGKILL");
    await this.exited;
  }

  private watch(): void {
    const timer = setInterval(() => {
      this.hung ||= this.watchdog.isHung(workDone(this.child.pid));
      if (this.hung) this.child.kill("SIGKILL");
    }, 1000);
    void this.exited.then(() => clearInterval(timer));
  }
}

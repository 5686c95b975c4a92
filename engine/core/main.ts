// The entry of the engine process: reads messages from the server, and steps the engine while it has work.

import { writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { SetupError } from "../../common/setup-error.ts";
import { native } from "../../ffi/library.ts";
import { NativeError } from "../../ffi/native-error.ts";
import type { FromEngine, Order, ToEngine, Update } from "../protocol/messages.ts";
import type { EngineFacts, EngineSettings } from "../protocol/settings.ts";
import { idleStats } from "../protocol/stats.ts";
import { loadBesideAdapters } from "./adapters/room.ts";
import { EngineCore } from "./engine-core.ts";
import { inspectMachine, type Machine } from "./model-loader/machine.ts";
import { loadPooler } from "./pooling/load.ts";
import { PoolingEngine } from "./pooling/pooling-engine.ts";
import { Profile } from "./profile.ts";
import { hearWindow } from "./speech/hear-window.ts";
import { loadSpeech } from "./speech/load.ts";
import { SpeechEngine } from "./speech/speech-engine.ts";

type Engine = EngineCore | PoolingEngine | SpeechEngine;

interface Loaded {
  readonly engine: Engine;
  readonly facts: EngineFacts;
  /** Runs the model briefly. */
  probe(): void;
}

const heartbeatMs = 500;

function send(message: FromEngine): void {
  process.send?.(message);
}

function report(engine: Engine, updates: readonly Update[] = [], obeyed?: true): void {
  const stats = engine instanceof SpeechEngine ? { ...idleStats, running: Number(engine.busy) } : engine.stats;
  send({ type: "step", updates, stats, obeyed });
}

function load(settings: EngineSettings, machine: Machine): Loaded {
  const { pooling, speech, byPriority } = settings;
  if (speech) {
    const loaded = loadSpeech(settings, speech, machine);
    const engine = new SpeechEngine((job) => hearWindow(loaded, job), byPriority);
    // The decoder alone: on a CPU, the encoder can take many seconds.
    return { engine, facts: loaded.facts, probe: () => loaded.network.decode([speech.tokens.start], 0) };
  }
  if (pooling) {
    const loaded = loadPooler(settings, pooling, machine);
    const engine = new PoolingEngine(loaded, byPriority);
    return { engine, facts: loaded.facts, probe: () => engine.probe() };
  }
  const loaded = loadBesideAdapters(settings, machine);
  const engine = new EngineCore(loaded, undefined, byPriority, settings.adapterBytes);
  const { policy, limits, context } = loaded;
  const cache = {
    ...{ tokens: policy.cells, type: context.shape.cacheType, prefixCaching: policy.prefixCaching },
    ...{ swapBytes: policy.hostBytes, sequences: limits.sequences, batchTokens: limits.tokens },
  };
  return { engine, facts: { ...loaded.facts, cache }, probe: () => engine.probe() };
}

/** An engine that is at work shows by answering that it gets through its steps. */
function obey({ engine, probe }: Loaded, order: Order): void {
  if (order === "probe" && !engine.busy) probe();
  if (order === "reset" && engine instanceof EngineCore) engine.resetCache();
  report(engine, [], true);
}

async function start(settings: EngineSettings): Promise<Loaded | undefined> {
  try {
    native().pl_become_engine();
    const machine = inspectMachine(settings);
    send({ type: "loading", onGpu: machine.gpus.length > 0 });
    // Lets the message out before the load blocks this thread.
    await sleep(0);
    const loaded = load(settings, machine);
    send({ type: "ready", facts: loaded.facts });
    // The server's watchdog treats a long silence as a hang.
    setInterval(report, heartbeatMs, loaded.engine);
    return loaded;
  } catch (error) {
    if (process.env.PLUMBLINE_LOG === "debug") console.error(error);
    const isWorded = error instanceof SetupError || error instanceof NativeError;
    send({ type: "refused", reason: isWorded ? error.message : `Cannot load ${settings.path}: ${error}` });
    return undefined;
  }
}

function handleMessage(engine: Engine, message: Exclude<ToEngine, { type: "load" | "order" }>): void {
  if (engine instanceof SpeechEngine) {
    if (message.type === "hear") engine.submit(message.id, message.job);
    else if (message.type === "cancel") engine.cancel(message.id);
    return;
  }
  if (engine instanceof PoolingEngine) {
    if (message.type === "pool") engine.submit(message.id, message.inputs);
    else if (message.type === "cancel") engine.cancel(message.id);
    return;
  }
  // Unsent tokens go out first: the next step may be a long prefill, or there may be no next step.
  if (message.type === "submit" || message.type === "pause") engine.flush((updates) => report(engine, updates));
  if (message.type === "markers") engine.useMarkers(message.tokens);
  else if (message.type === "submit") engine.submit(message.id, message.job, message.generated);
  else if (message.type === "adapter") engine.checkAdapter(message.file);
  else if (message.type === "forget") engine.forgetAdapter(message.id);
  else if (message.type === "image") engine.receiveImage(message.digest, Buffer.from(message.file, "base64"));
  else if (message.type === "cancel") engine.cancel(message.id);
  else if (message.type === "pause" || message.type === "resume") engine.pause(message.id, message.type === "pause");
}

/** An exception or a native abort ends the process, and the supervisor starts another. */
export function runEngineProcess(): void {
  let loaded: Loaded | undefined;
  let stepping = false;

  // Each step is a macrotask of its own, so that messages are read between steps.
  const step = (running: Engine, profile: Profile): void => {
    if (running.busy) {
      const outcome = running.step(profile, (updates) => report(running, updates));
      if (outcome === "worked") setImmediate(step, running, profile);
      else setTimeout(step, 1, running, profile);
      return;
    }
    stepping = false;
    report(running);
    if (process.env.PLUMBLINE_LOG === "steps") process.stderr.write(`${profile}\n`);
  };

  process.on("message", async (message: ToEngine) => {
    if (message.type === "load") loaded = await start(message.settings);
    else if (loaded === undefined) return;
    else if (message.type === "order") obey(loaded, message.order);
    else handleMessage(loaded.engine, message);
    if (stepping || !loaded?.engine.busy) return;
    stepping = true;
    setImmediate(step, loaded.engine, new Profile());
  });
  process.on("disconnect", () => process.exit(0));
  // A terminal or a service manager signals the whole group. The server decides when its engine stops.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => {});
  // It was started as /proc/self/exe, which `top` would show as "exe". A sandbox may forbid the change.
  writeFile("/proc/self/comm", "plumbline").catch(() => {});
}

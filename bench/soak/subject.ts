// Starts the server that a soak runs against, on a scripted model or on a given one.
import { readFileSync } from "node:fs";

export interface Subject {
  readonly url: string;
  readonly pid: number;
  log(): string;
  /** Reads /metrics, and gives each one's value by name. */
  metrics(): Promise<(name: string) => number>;
  enginePids(): number[];
  stop(): Promise<void>;
}

export interface ScriptedModel {
  readonly path: string;
  /** The character that calls up each script. */
  readonly cue: Readonly<Record<string, string>>;
  remove(): void;
}

/** The tests' helpers have no types, so their paths are kept from the compiler. */
export const support = (name: string) => import(`../../tests/support/${name}.ts`);

export async function writeScripted(scripts: object): Promise<ScriptedModel> {
  return (await support("scripted-model")).scriptedModel(scripts);
}

/** On one CPU thread. With no models, a scripted one that never ends its turn. */
export async function startSubject(models: readonly string[], flags: readonly string[] = []): Promise<Subject> {
  const [{ startPlumbline, whenServing, ONE_CPU_THREAD }, { scrape }] = [
    await support("server"),
    await support("metrics"),
  ];
  const scripted = models.length === 0 ? await writeScripted({ endless: [] }) : undefined;
  const words = ["serve", ...(scripted ? [scripted.path] : models), "--port", "0", ...ONE_CPU_THREAD, ...flags];
  const server = await whenServing(startPlumbline(words));
  return {
    ...server,
    metrics: () => scrape(server),
    enginePids: () =>
      (readFileSync(`/proc/${server.pid}/task/${server.pid}/children`, "utf8").match(/\d+/g) ?? []).map(Number),
    stop: () => server.stop().finally(scripted?.remove),
  };
}

/** A figure from /proc/PID/status. Sizes are in MiB. NaN if the process is gone. */
export function statusOf(pid: number, name: "VmRSS" | "VmHWM" | "Threads"): number {
  let status = "";
  try {
    status = readFileSync(`/proc/${pid}/status`, "utf8");
  } catch {}
  const value = Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)?.[1]);
  return name === "Threads" ? value : Math.round(value / 1024);
}

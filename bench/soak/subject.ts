// Starts the server that the soak runs against, on a scripted model.
import { readFileSync } from "node:fs";
import { scripts } from "./requests.ts";

/** The server under the soak. */
export interface Subject {
  readonly url: string;
  readonly pid: number;
  /** The character that calls up each script. */
  readonly cue: Readonly<Record<string, string>>;
  /** Reads /metrics, and gives each one's value by name. */
  metrics(): Promise<(name: string) => number>;
  /** Its only child. */
  enginePid(): number;
  stop(): Promise<void>;
}

/** The tests' scripted model and server. They have no types, so their paths are kept from the compiler. */
export async function startSubject(flags: readonly string[]): Promise<Subject> {
  const support = "../../tests/support";
  const [{ startScripted }, { scrape }] = [await import(`${support}/server.ts`), await import(`${support}/metrics.ts`)];
  const server = await startScripted(scripts, flags);
  return {
    ...server,
    metrics: () => scrape(server),
    enginePid() {
      const pid = Number(readFileSync(`/proc/${server.pid}/task/${server.pid}/children`, "utf8"));
      if (pid > 0) return pid;
      throw new Error("The server has no engine.");
    },
  };
}

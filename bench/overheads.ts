// What the server costs beside its kernels: memory, time outside the forward pass, and rendering a prompt.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { llamaSource } from "../ffi/build/llama-cpp.ts";
import { type Contestants, median } from "./compare.ts";
import type { Prose } from "./prose.ts";
import { type Server, withServer } from "./server.ts";
import { completions, generate, noSpeculation, seconds, spinDownMs } from "./workload.ts";

/** Both caches hold 2,048 tokens and are full, since ours takes memory only as it fills. */
export async function memoryLine({ ours, peer }: Contestants, prose: Prose): Promise<string> {
  const megabytes = async (server: Server): Promise<number> => {
    await generate(server, completions, { prompt: prose(0, 2000) }, 16);
    return Math.round(server.memoryBytes("VmRSS") / 1e6);
  };
  const own = await withServer([...ours, "--kv-cache-tokens", "2048"], megabytes);
  const other = await withServer([...peer, "-c", "2048", "-np", "1"], megabytes);
  return `Resident memory with a full cache of 2,048 tokens: ${own} MB in both processes, against the peer's ${other} MB.`;
}

/** One stream with no speculation, against llama-bench on the same tokens, and the engine's own account of its time. */
export async function kernelLimitLine(
  ours: readonly string[],
  bench: readonly string[],
  prose: Prose,
): Promise<string> {
  const command = ["env", "PLUMBLINE_LOG=steps", ...ours, ...noSpeculation];
  const [limits, times, shares]: [number[], number[], number[]] = [[], [], []];
  await withServer(command, async (server) => {
    for (let round = 0; round < 15; round++) {
      const [program = "", ...words] = [...bench, "-p", "0", "-n", "0", "-pg", "100,128", "-r", "1", "-o", "json"];
      const [result] = JSON.parse(execFileSync(program, words, { encoding: "utf8", stdio: "pipe" })) as {
        avg_ns: number;
      }[];
      limits.push((result?.avg_ns ?? Number.NaN) / 1e9);
      times.push(await seconds(() => generate(server, completions, { prompt: prose(round * 100, 100) }, 129)));
      await sleep(spinDownMs);
      const profile =
        server
          .log()
          .match(/between=.*/g)
          ?.at(-1) ?? "";
      const total = (profile.match(/[\d.]+/g) ?? []).reduce((sum, part) => sum + Number(part), 0);
      shares.push(1 - Number(/forward=([\d.]+)/.exec(profile)?.[1]) / total);
    }
  });
  const [limit, time] = [median(limits), median(times)];
  return (
    `100 tokens in and 128 out take ${time.toFixed(2)} s over HTTP and ${limit.toFixed(2)} s in llama-bench: ` +
    `${Math.round((100 * limit) / time)}% of the kernels' own speed. ` +
    `${(100 * median(shares)).toFixed(1)}% of the engine's time is outside the forward pass ` +
    `(${(100 * (shares[0] ?? Number.NaN)).toFixed(1)}% in the first request, before its JavaScript is compiled).`
  );
}

/** Through /tokenize, with Qwen3's template, so the figure includes the JSON in both directions. */
export function nextTurnLine(ours: readonly string[], prose: Prose): Promise<string> {
  const template = join(llamaSource(), "models/templates/Qwen-Qwen3-0.6B.jinja");
  const turn = (n: number): object => ({ role: n % 2 ? "assistant" : "user", content: `${n}. ${prose(n * 250, 240)}` });
  return withServer([...ours, "--chat-template", template], async (server) => {
    const times: number[] = [];
    let count = 0;
    for (let length = 381; length < 402; length += 2) {
      const messages = Array.from({ length }, (_, n) => turn(n));
      const time = await seconds(async () => {
        ({ count } = (await server.post("/tokenize", { messages })) as { count: number });
      });
      times.push(time * 1000);
    }
    const [first = 0, ...later] = times;
    return `A conversation of ${count} tokens is rendered and tokenised in ${median(later).toFixed(0)} ms on its next turn (${first.toFixed(0)} ms on first sight).`;
  });
}

// Embedding throughput against llama-server.

import { withClients } from "../cli/load/pace.ts";
import { resolveModel } from "../models/resolve.ts";
import { median, takeTurns } from "./compare.ts";
import type { Prose } from "./prose.ts";
import { withServer } from "./server.ts";
import { seconds } from "./workload.ts";

const MODEL = "sentence-transformers/all-MiniLM-L6-v2";
const [TEXTS, PER_REQUEST, CLIENTS] = [256, 16, 4];
/** The peer's defaults, and its hand-tuned flags. We are held to the best. */
const TUNINGS = ["", "-np 16 -kvu", "-np 8 -kvu -fa off"].map((flags) => flags.split(" ").filter(Boolean));

function textsPerSecond(command: readonly string[], texts: readonly string[]): Promise<number> {
  return withServer(command, async (server) => {
    const embed = async (input: readonly string[]): Promise<void> => {
      const reply = await server.post("/v1/embeddings", { input, encoding_format: "base64" });
      const { length } = (reply as { data: unknown[] }).data;
      if (length !== input.length) throw new Error(`Sent ${input.length} texts, and got ${length} vectors`);
    };
    await embed(texts.slice(0, PER_REQUEST).map((text) => `First, ${text}`));
    const jobs = Array.from({ length: TEXTS / PER_REQUEST }, (_, index) => () => {
      return embed(texts.slice(index * PER_REQUEST, (index + 1) * PER_REQUEST));
    });
    return TEXTS / (await seconds(() => withClients(CLIENTS, jobs)));
  });
}

/** Both servers embed the same texts, of 8 to 100 tokens, from the same file. They take turns, freshly started. */
export async function embeddingsLine(plumbline: string, peer: string, prose: Prose, runs: number): Promise<string> {
  const { path } = await resolveModel(MODEL, { log: console.error });
  const texts = Array.from({ length: TEXTS }, (_, index) => prose(index * 53, 8 + ((index * 37) % 93)));
  const commands = [
    [plumbline, "serve", path, "--served-model-name", "bench"],
    ...TUNINGS.map((flags) => [peer, "-m", path, "--embeddings", ...flags]),
  ];
  const rates = await takeTurns(
    runs,
    commands.map((command) => () => textsPerSecond(command, texts)),
  );
  const [ours = 0, ...peers] = rates.map(median);
  const best = Math.max(...peers);
  const flags = TUNINGS[peers.indexOf(best)]?.join(" ");
  const tuned = flags ? ` and ${best.toFixed(0)} with \`${flags}\`` : ", which no tuning beat";
  return (
    `Embeddings, ${MODEL}: ${ours.toFixed(0)} texts a second, against the peer's ${peers[0]?.toFixed(0)} ` +
    `by default${tuned}: ${(ours / best).toFixed(2)}x (goal 1x${ours < best ? ", missed" : ""}).`
  );
}

// Images against llama-server, on the same files: the time to read one, and what that does to another client's stream.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gaps } from "../cli/load/statistics.ts";
import { llamaSource } from "../ffi/build/llama-cpp.ts";
import { resolveModel } from "../models/resolve.ts";
import { type Contestants, compare, tableHead, tableRow } from "./compare.ts";
import type { Server } from "./server.ts";
import type { Workload } from "./workload.ts";

const model = "HuggingFaceTB/SmolVLM-256M-Instruct";

/** Transformers' processor makes 17 tiles of the image, of 64 tokens each. These flags make the peer do so too. */
const [imageTokens, peerNeeds] = [17 * 64, ["--image-min-tokens", "780", "--image-max-tokens", "1024"]];

/** The image is a newspaper's front page of 640 by 488 pixels. */
async function secondsToAsk(server: Server, text: string): Promise<number> {
  const url = `data:image/jpeg;base64,${readFileSync(join(llamaSource(), "tools/mtmd/test-1.jpeg"), "base64")}`;
  const content = [
    { type: "image_url", image_url: { url } },
    { type: "text", text },
  ];
  const began = performance.now();
  const body = { messages: [{ role: "user", content }], temperature: 0, max_tokens: 1 };
  const { usage } = (await server.post("/v1/chat/completions", body)) as { usage: { prompt_tokens: number } };
  if (usage.prompt_tokens < imageTokens || usage.prompt_tokens >= imageTokens + 64)
    throw new Error(`A prompt of ${usage.prompt_tokens} tokens does not have 17 tiles`);
  return (performance.now() - began) / 1000;
}

const alone: Workload = {
  name: "A new image",
  goal: 1,
  peerNeeds,
  tunings: [["-fa", "off"]],
  run: async (server) => ({
    "A new image": await secondsToAsk(server, "What is in this image?"),
    "The same image, another question": await secondsToAsk(server, "What is the headline?"),
  }),
};

const beside: Workload = {
  name: "A stream's longest pause beside a new image",
  peerNeeds,
  tunings: [],
  async run(server) {
    let asking: Promise<number> | undefined;
    let isAnswered = false;
    const endless = { prompt: "Once upon a time", max_tokens: 6000, ignore_eos: true, temperature: 1, seed: 1 };
    const { arrivals } = await server.stream("/v1/completions", endless, ({ arrivals: { length } }) => {
      if (length >= 16) {
        asking ??= secondsToAsk(server, "What is in this image?").finally(() => {
          isAnswered = true;
        });
      }
      return isAnswered ? "stop" : undefined;
    });
    const pauses = gaps(arrivals);
    return { [beside.name]: Math.max(...pauses) / 1000, "That image": (await asking) ?? Number.NaN };
  },
};

export async function imagesTable(contestants: (file: string) => Contestants, runs: number): Promise<string> {
  const { path, vision } = await resolveModel(model, { log: console.error });
  const both = { ours: contestants(model).ours, peer: [...contestants(path).peer, "--mmproj", vision?.path ?? ""] };
  const rows: string[] = [];
  for (const workload of [alone, beside]) rows.push(...(await compare(both, workload, runs)).map(tableRow));
  return [`${model}, to the first token.\n`, tableHead, ...rows].join("\n");
}

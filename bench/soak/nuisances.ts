// What goes on beside the soak's requests: greedy clients, stalled clients, and a model file that is replaced.
import { copyFileSync, linkSync, renameSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, scripts } from "./requests.ts";
import { type RawRequest, sendRaw } from "./socket.ts";
import { writeScripted } from "./subject.ts";

const CHAT = "/v1/chat/completions";
/** How long each nuisance stays, and the rest after it. It is longer than the soak's stall timeout. */
const STAY_MS = 4000;

/** Each gives the requests that one client sends at once. */
function nuisancesOf({ prompt }: Client): Record<string, () => RawRequest[]> {
  const chat = (fields: object): string =>
    JSON.stringify({ messages: [{ role: "user", content: prompt("endless") }], max_tokens: 4000, ...fields });
  const large = JSON.stringify({ prompt: "word ".repeat(1_000_000) });
  const batch = JSON.stringify({ prompt: Array(2048).fill(prompt("endless")), max_tokens: 200, ignore_eos: true });
  return {
    "many prompts": () => [{ path: "/v1/completions", body: batch }],
    "many choices": () => [1, 2].map(() => ({ path: CHAT, body: chat({ n: 128 }) })),
    "more than the queue holds": () => Array.from({ length: 300 }, () => ({ path: CHAT, body: chat({}) })),
    "large counts": () => Array(8).fill({ path: "/tokenize", body: large }),
    "stalled uploads": () => [chat({}), large].map((body) => ({ path: CHAT, body, stalls: "upload" })),
    "stalled readers": () => [
      { path: CHAT, body: chat({ stream: true, n: 4, logprobs: true, top_logprobs: 20 }), stalls: "answer" },
      { path: "/tokenize", body: large, stalls: "answer" },
    ],
  };
}

/** Goes through them in turn from the address 127.0.0.`from`, until `signal` aborts. Gives how often each came. */
export async function beNuisance(client: Client, from: number, signal: AbortSignal): Promise<string[]> {
  const nuisances = Object.entries(nuisancesOf(client));
  const done: string[] = [];
  for (let turn = from * 3; !signal.aborted; turn++) {
    const [name, make] = nuisances[turn % nuisances.length] as (typeof nuisances)[number];
    const stay = AbortSignal.any([signal, AbortSignal.timeout(STAY_MS)]);
    await Promise.all(
      make().map((request) => sendRaw(client.url, { ...request, from, signal: AbortSignal.any([stay]) })),
    );
    done.push(name);
    await sleep(STAY_MS, undefined, { signal }).catch(() => {});
  }
  return done;
}

/** Puts a model that gives other answers at `path`. The function that it gives puts the first file back. */
export async function replaceModel(path: string): Promise<() => void> {
  const other = await writeScripted(Object.fromEntries(Object.keys(scripts).map((name) => [name, "Another model."])));
  linkSync(path, `${path}.first`);
  copyFileSync(other.path, `${path}.next`);
  renameSync(`${path}.next`, path);
  other.remove();
  return () => renameSync(`${path}.first`, path);
}

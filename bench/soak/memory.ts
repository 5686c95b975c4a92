/**
 * The peak memory and threads of the server and its engines under the heaviest requests, with the bounds of a 2 GB
 * container. Each load gets a new server, and the last row is all of them at once.
 *
 *   bun bench/soak/memory.ts [--images] [MODEL...]
 *
 * `--images` adds loads for a model that sees. ONLY=TEXT picks loads by name; PLUMBLINE_EXECUTABLE names a built server.
 */
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { type RawRequest, sendRaw } from "./socket.ts";
import { startSubject, statusOf, support } from "./subject.ts";

const SECONDS = Number(process.env.SECONDS_EACH ?? 15);
const [CHAT, COMPLETIONS] = ["/v1/chat/completions", "/v1/completions"];
const { values, positionals: models } = parseArgs({ options: { images: { type: "boolean" } }, allowPositionals: true });
const names = models.length > 0 ? models.map((_, index) => `m${index}`) : ["m0"];

/** `count` requests, from four clients, to each model in turn. */
function many(
  count: number,
  path: string,
  fields: (n: number) => object,
  more: Partial<RawRequest> = {},
): RawRequest[] {
  const encode = (n: number): Uint8Array =>
    Buffer.from(JSON.stringify({ model: names[n % names.length], ...fields(n) }));
  const bodies = Array.from({ length: fields.length > 0 ? count : names.length }, (_, n) => encode(n));
  return Array.from({ length: count }, (_, n) => ({
    path,
    body: bodies[n % bodies.length] ?? "",
    from: 2 + (n % 4),
    ...more,
  }));
}

const chat = (content: string | object[]): object => ({ messages: [{ role: "user", content }] });
const ids = (length: number): number[] => Array.from({ length }, (_, index) => 32 + (index % 90));
const endless = { max_tokens: 4000, ignore_eos: true };

type Loads = Readonly<Record<string, () => RawRequest[]>>;

const textLoads: Loads = {
  "40 chats of 27 MB": () => many(40, CHAT, () => chat(`日 ${"word ".repeat(5_400_000)}`)),
  "8 counts of 30 MB, with strings": () =>
    many(8, "/tokenize", () => ({ prompt: `日${"1 2 3 ".repeat(5_000_000)}`, return_token_strs: true })),
  "8 counts of one 30 MB word, unread": () =>
    many(8, "/tokenize", () => ({ prompt: "a".repeat(30_000_000) }), { stalls: "answer" }),
  "600 chats of 1 MB": () => many(600, CHAT, () => chat("word ".repeat(200_000))),
  "20 bodies of 3,900,000 ids": () =>
    many(20, COMPLETIONS, () => ({ prompt: Array(1950).fill(ids(2000)), ...endless })),
  "200 requests of 2,048 sequences": () =>
    many(200, COMPLETIONS, () => ({ prompt: Array(16).fill(ids(500)), n: 128, ...endless })),
  "echo with 20 logprobs and n 128": () =>
    many(4, COMPLETIONS, () => ({ prompt: ids(2000), n: 128, echo: true, logprobs: 20, max_tokens: 1 })),
  "1,000 different patterns": () =>
    many(1000, CHAT, (n) => ({ ...chat("Hi"), ...endless, structured_outputs: { regex: `${n}[~a-z]{900}` } })),
  "500 stalled uploads of 2 MB": () => many(500, CHAT, () => chat("word ".repeat(400_000)), { stalls: "upload" }),
};

async function imageLoads(): Promise<Loads> {
  const [{ noisePng }, { png }] = [await support("tiny-tower"), await support("../engine/inputs/images/support")];
  /** A number after the file's end makes it a new image. */
  const part = (file: Uint8Array, n: number): object => {
    const data = Buffer.concat([file, Buffer.from(`${n}`)]).toString("base64");
    return { type: "image_url", image_url: { url: `data:image/png;base64,${data}` } };
  };
  const chats = (count: number, each: number, file: Uint8Array): RawRequest[] =>
    many(count, CHAT, (n) => chat(Array.from({ length: each }, (_, index) => part(file, n * each + index))));
  const deepRows = (): Buffer => Buffer.alloc((1 + 8 * 7000) * 7000);
  return {
    "16 images that decode to 374 MiB": () => chats(16, 1, png(7000, 7000, { depth: 16, color: 6, rows: deepRows() })),
    "20 images of 20 MB": () => chats(20, 1, noisePng(1, 2600, 2600)),
    "200 chats of 3 small images": () => chats(200, 3, noisePng(1, 64, 64)),
  };
}

async function measure(load: string, requests: readonly RawRequest[]): Promise<object> {
  const server = await startSubject(models, ["--max-request-memory", "128", "--served-model-name", ...names]);
  try {
    const [signal, statuses] = [AbortSignal.timeout(SECONDS * 1000), new Map<number, number>()];
    let [over, threads] = [false, 0];
    const answers = requests.map(async (request) => {
      const status = await sendRaw(server.url, { ...request, signal: AbortSignal.any([signal]) });
      statuses.set(status, (statuses.get(status) ?? 0) + 1);
    });
    void Promise.all(answers).then(() => {
      over = true;
    });
    for (; !over; await sleep(100)) {
      threads = Math.max(threads, ...server.enginePids().map((pid) => statusOf(pid, "Threads")));
    }
    return {
      load,
      "server MiB": statusOf(server.pid, "VmHWM"),
      "engine MiB": server
        .enginePids()
        .map((pid) => statusOf(pid, "VmHWM"))
        .join(" + "),
      "engine threads": threads,
      statuses: [...statuses].map(([status, count]) => `${status || "none"}: ${count}`).join(", "),
    };
  } finally {
    await server.stop();
  }
}

const loads = { ...textLoads, ...(values.images && (await imageLoads())) };
const all = { ...loads, "all at once": () => Object.values(loads).flatMap((make) => make()) };
const rows = [];
for (const [load, make] of Object.entries(all)) {
  if (load.includes(process.env.ONLY ?? "")) rows.push(await measure(load, make()));
}
console.table(rows);

/**
 * How long a short chat takes to start beside one client's heavy load.
 *
 *   bun bench/soak/crowding.ts [MODEL] [FLAGS...]      The default is a scripted model; PLUMBLINE_EXECUTABLE names a built server
 */
import { setTimeout as sleep } from "node:timers/promises";
import { seededIntegers } from "../../cli/load/random.ts";
import { sendRaw } from "./socket.ts";
import { startSubject } from "./subject.ts";

const words = process.argv.slice(2);
const firstFlag = words[0]?.startsWith("-") ? 0 : 1;
const CHATS = 5;
const GIVE_UP_MS = 25_000;
const pathOf = (body: object): string => ("prompt" in body ? "/v1/completions" : "/v1/chat/completions");

const integer = seededIntegers(1);
const tokens = (length: number): number[] => Array.from({ length }, () => integer(32, 126));
const endless = { ignore_eos: true, messages: [{ role: "user", content: "Count." }] };
const times = (count: number, make: () => object): object[] => Array.from({ length: count }, make);

const loads: Readonly<Record<string, () => object[]>> = {
  none: () => [],
  "2,048 prompts in one request": () => [{ prompt: times(2048, () => tokens(8)), max_tokens: 200, ignore_eos: true }],
  "two chats with n 128": () => times(2, () => ({ ...endless, n: 128, max_tokens: 2000 })),
  "eight prompts of 7,600 tokens": () => times(8, () => ({ prompt: tokens(7600), max_tokens: 500, ignore_eos: true })),
  "one chat with n 8": () => [{ ...endless, n: 8, max_tokens: 3000 }],
  "1,000 chats": () => times(1000, () => ({ ...endless, max_tokens: 2000 })),
};

const server = await startSubject(words.slice(0, firstFlag), [
  ...words.slice(firstFlag),
  "--api-key",
  "greedy",
  "other",
]);

function post(key: string, body: object, signal: AbortSignal): Promise<Response> {
  const init = { method: "POST", headers: { "x-api-key": key }, body: JSON.stringify(body), signal };
  return fetch(server.url + pathOf(body), init);
}

/** The longest of several waits for a first token, in milliseconds. */
async function longestWait(key: string): Promise<number | string> {
  let longest = 0;
  for (let chat = 0; chat < CHATS; chat++) {
    await sleep(200);
    const began = performance.now();
    const body = { messages: [{ role: "user", content: `Hi ${integer(0, 999)}` }], max_tokens: 1 };
    const response = await post(key, body, AbortSignal.timeout(GIVE_UP_MS)).catch(() => undefined);
    if (!response?.ok) return response ? await response.text() : `over ${GIVE_UP_MS}`;
    longest = Math.max(longest, performance.now() - began);
  }
  return Math.round(longest);
}

try {
  const rows = [];
  for (const [load, make] of Object.entries(loads)) {
    const leaving = new AbortController();
    const bodies = make();
    // `fetch` would hold back all but 256 of them.
    const sent = bodies.map((body) =>
      sendRaw(server.url, {
        path: pathOf(body),
        body: JSON.stringify(body),
        key: "greedy",
        signal: AbortSignal.any([leaving.signal]),
      }),
    );
    await sleep(1000);
    const other = await longestWait("other");
    // A client's own requests share equally, so with more of them than slots a new one waits its turn.
    const same = bodies.length <= 8 ? await longestWait("greedy") : "";
    const left = (await server.metrics())("vllm:num_requests_running");
    rows.push({ load, "another client, ms": other, "the same client, ms": same, "still running": left });
    leaving.abort();
    await Promise.all(sent);
    while ((await server.metrics())("vllm:num_requests_running") > 0) await sleep(100);
  }
  console.table(rows);
} finally {
  await server.stop();
}

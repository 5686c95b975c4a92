/** How long a huge body keeps the server from answering anyone else: `bun bench/soak/pauses.ts` */
import { setTimeout as sleep } from "node:timers/promises";
import { startSubject } from "./subject.ts";

const user = (content: string): object => ({ role: "user", content });
const keys = Array.from({ length: 390_000 }, (_, index) => [`k${index}`, index]);
const bodies: Readonly<Record<string, object>> = {
  "1,000 messages": { messages: new Array(1000).fill(user("word ".repeat(200))) },
  "one text": { messages: [user('wo"rd é\n'.repeat(2_700_000))] },
  "token ids": { prompt: Array.from({ length: 3_900_000 }, (_, index) => index % 200) },
  "keys in one object": { messages: [user("Hi")], chat_template_kwargs: Object.fromEntries(keys) },
};

const server = await startSubject([]);
try {
  for (const [name, fields] of Object.entries(bodies)) {
    const body = new TextEncoder().encode(JSON.stringify(fields));
    const path = "prompt" in fields ? "/v1/completions" : "/v1/chat/completions";
    const began = performance.now();
    let [answer, longest] = ["", 0];
    const sending = fetch(server.url + path, { method: "POST", body }).then(({ status }) => {
      answer = `${status} after ${Math.round(performance.now() - began)} ms`;
    });
    while (answer === "") {
      const asked = performance.now();
      await (await fetch(`${server.url}/health`)).text();
      longest = Math.max(longest, performance.now() - asked);
      await Promise.race([sending, sleep(2)]);
    }
    console.log(
      `${name}, ${(body.length / 2 ** 20).toFixed(1)} MiB: ${answer}; /health waited ${Math.round(longest)} ms`,
    );
  }
} finally {
  await server.stop();
}
